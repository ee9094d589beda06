"""Values as a tagged JSON tree and its arrays. Reading one builds only the classes of a vocabulary.

| Value                    | In the tree                                  |
|--------------------------|----------------------------------------------|
| None, bool, number, text | itself                                       |
| tuple                    | a list                                       |
| dict                     | {"$": "dict", "items": [[key, value], ...]}  |
| array                    | {"$": "array", "file": "arrays/0.npy"}       |
| a vocabulary's class     | {"$": its tag, each field: its value}        |
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, is_dataclass, replace
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np

from mreps.base.arrays import Array

TAG = "$"
Tree = Any
"""What `json` reads and writes."""
Load = Callable[[str], Array]
"""Unpacks an array by its file's name."""


@dataclass(frozen=True)
class Word:
    """How one class is written."""

    tag: str
    kind: type
    fields: Mapping[str, str]  # from each name in the tree to the attribute, which is the keyword too
    optional: tuple[str, ...] = ()  # names that a tree lacks where their value is None

    @classmethod
    def of(cls, tag: str, kind: type, /, *names: str, **renamed: str) -> "Word":
        """Name every field, so that a change to the class fails here, and not in a user's file."""
        word = cls(tag, kind, dict(zip(names, names, strict=True)) | renamed)
        if sorted(word.fields.values()) != sorted(_fields_of(kind)):
            raise TypeError(f"{kind.__name__} has the fields {_fields_of(kind)}, unlike the stored {tag}.")
        return word

    def sparing(self, *names: str) -> "Word":
        return replace(self, optional=names)


class Vocabulary:
    """The classes that a format may hold. Lists come back as tuples, and NumPy's numbers as Python's."""

    exact = False

    def __init__(self, *words: Word) -> None:
        self._by_tag = {word.tag: word for word in words}
        self._by_kind = {word.kind: word for word in words}
        if len(self._by_tag.keys() - _BUILT_IN) < len(words) or len(self._by_kind) < len(words):
            raise TypeError("Each class of a vocabulary needs one tag of its own.")

    def of_kind(self, kind: type) -> Word | None:
        return self._by_kind.get(kind)

    def of_tag(self, tag: str) -> Word | None:
        return self._by_tag.get(tag)


class _Passing(Vocabulary):
    """Any dataclass or named tuple of the project, by its name, and every type exactly as it was."""

    exact = True

    def of_kind(self, kind: type) -> Word | None:
        return _project_word(kind)

    def of_tag(self, tag: str) -> Word | None:
        module, _, name = tag.partition(":")
        kind = getattr(import_module(module), name, None) if _is_ours(module) else None
        return _project_word(kind) if isinstance(kind, type) else None


_BUILT_IN = {"array", "dict", "list", "number"}
PASSING = _Passing()
"""For values that only the program that wrote them reads again: unfinished work, and a worker's inputs."""


def encode(value: object, vocabulary: Vocabulary, store: Callable[[Array], str]) -> Tree:
    """Return the tree. `store` keeps an array and gives its file's name."""

    def tree(value: Any) -> Tree:
        if isinstance(value, np.ndarray):
            return {TAG: "array", "file": store(value)}
        if isinstance(value, np.generic):
            plain = value.item()
            return {TAG: "number", "type": value.dtype.str, "value": plain} if vocabulary.exact else plain
        if isinstance(value, str | int | float | None):
            return value
        if word := vocabulary.of_kind(type(value)):
            parts = {name: tree(getattr(value, own)) for name, own in word.fields.items()}
            return {TAG: word.tag} | {
                k: v for k, v in parts.items() if v is not None or k not in word.optional
            }
        if isinstance(value, Mapping):
            return {TAG: "dict", "items": [[tree(key), tree(item)] for key, item in value.items()]}
        if type(value) in (tuple, list):
            items = [tree(item) for item in value]
            return {TAG: "list", "items": items} if vocabulary.exact and isinstance(value, list) else items
        raise TypeError(f"The vocabulary has no word for a {type(value).__name__}.")

    return tree(value)


def decode(tree: Tree, vocabulary: Vocabulary, load: Load) -> Any:
    """Return the value; raise ValueError if the tree has a tag or a field that the vocabulary lacks.

    What is no JSON stands for itself, so a step that upgrades a tree may put arrays and values into it.
    """

    def value(tree: Tree) -> Any:
        if isinstance(tree, list):
            return tuple(map(value, tree))
        if not isinstance(tree, dict):
            return tree
        match tag := tree[TAG]:
            case "array":
                return load(tree["file"])
            case "number":
                return np.dtype(tree["type"]).type(tree["value"])
            case "dict":
                return dict(value(tree["items"]))
            case "list":
                return list(value(tree["items"]))
        word = vocabulary.of_tag(tag)
        if word is None:
            raise ValueError(f"it holds an unknown {tag}")
        if odd := {*tree, *word.optional} ^ {TAG, *word.fields}:
            raise ValueError(f"its {tag} differs in {', '.join(sorted(odd))}")
        return word.kind(**{own: value(tree.get(name)) for name, own in word.fields.items()})

    return value(tree)


def _fields_of(kind: type) -> list[str]:
    if is_dataclass(kind):
        return [field.name for field in fields(kind) if field.init]
    return list(getattr(kind, "_fields", ()))


def _is_ours(module: str) -> bool:
    return module.partition(".")[0] in ("mreps", "mreps_slicer") and "__main__" not in module


@cache
def _project_word(kind: type) -> Word | None:
    if _is_ours(kind.__module__) and (is_dataclass(kind) or hasattr(kind, "_fields")):
        return Word.of(f"{kind.__module__}:{kind.__name__}", kind, *_fields_of(kind))
    return None
