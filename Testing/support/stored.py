"""Comparing values whole, and taking one through a prior's file."""

from dataclasses import fields, is_dataclass
from io import BytesIO

from mreps.io.stored.archive import pack, read_archive
from mreps.io.stored.codec import PASSING, Vocabulary, Word, encode
from mreps.io.stored.prior_file import PRIOR


class _Plain(Vocabulary):
    def of_kind(self, kind):
        return (
            Word.of(kind.__name__, kind, *(one.name for one in fields(kind) if one.init))
            if is_dataclass(kind)
            else PASSING.of_kind(kind)
        )


def to_tree(value):
    """Return a value as lists and dicts, which compare by their contents."""
    return encode(value, _Plain(), lambda array: array.tolist())


def stored_again(part):
    """Return a part of a prior as it comes back from a file."""
    data = BytesIO()
    pack(data, part, PRIOR)
    return read_archive(data, type(part), PRIOR)
