"""What a user of the library meets: its names, their documentation and types, and how values print."""

import ast
import inspect
import re
from dataclasses import dataclass, fields, is_dataclass
from pathlib import Path
from typing import Any, get_args, get_origin, get_type_hints

import numpy as np
import pytest

import mreps
from mreps.base.reprs import LONGEST, brief
from mreps.cli.arguments import parser

VERBS = [name for name in mreps.__all__ if name.islower()]


def test_all_names_every_command_and_type_checkers_see_the_same():
    tree = ast.parse(Path(mreps.__file__).read_text(encoding="utf-8"))
    imports = [node for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)]
    seen = {alias.name: node.module for node in imports for alias in node.names if "mreps" in node.module}
    assert seen == {name: f"mreps.{mreps._HOMES[name]}" for name in mreps.__all__}
    assert set(parser()._subparsers._group_actions[0].choices) <= set(VERBS)
    assert all(isinstance(getattr(mreps, name), type) for name in seen.keys() - set(VERBS))


def holds_any(hint):
    if isinstance(hint, list):
        return any(map(holds_any, hint))
    return hint is Any or (get_origin(hint) is not np.ndarray and holds_any(list(get_args(hint))))


@pytest.mark.parametrize("name", VERBS)
def test_every_parameter_is_typed_and_documented(name):
    verb = getattr(mreps, name)
    parameters, hints = list(inspect.signature(verb).parameters), get_type_hints(verb)
    assert [each for each in (*parameters, "return") if holds_any(hints.get(each, Any))] == []
    section = re.search(r"\nParameters\n-+\n(.*?)\n\n", inspect.getdoc(verb), re.DOTALL)[1]
    assert re.findall(r"^(\w+)\n    \S", section, re.MULTILINE) == parameters


def values_in(value):
    """Yield a value and every dataclass within it."""
    if is_dataclass(value):
        yield value
        value = [getattr(value, field.name) for field in fields(value)]
    for part in (
        value.values() if isinstance(value, dict) else value if isinstance(value, list | tuple) else ()
    ):
        yield from values_in(part)


def test_every_value_prints_in_a_line_or_two(phantom_prior, phantom_days):
    batch = mreps.segment(phantom_days.images[4], phantom_prior, organs="prostate")
    scores = mreps.compare(batch.only.masks["prostate"], phantom_days.labels[4], "prostate=2")
    values = [batch, *values_in([phantom_prior, batch, scores])]
    assert len({type(value) for value in values}) > 15
    assert [text for text in map(repr, values) if len(text) > LONGEST or "\n" in text] == []
    assert "prostate" in repr(phantom_prior) and repr(batch) == "<Batch of 1 case: day05>"


def test_a_repr_tells_what_is_short_and_names_what_is_long():
    @dataclass
    class Value:
        name: str
        mm: float
        points: object
        parts: object

    small = Value("a", 1 / 3, np.zeros((5, 3), np.float32), (1, 2))
    assert brief(small) == "Value(name='a', mm=0.3333, points=float32[5, 3], parts=(1, 2))"
    large = Value("a", 1, [small] * 9, dict.fromkeys("abcdef", small))
    parts = "{'a': ..., 'b': ..., 'c': ..., 'd': ..., and 2 more}"
    assert brief(large) == f"Value(name='a', mm=1, points=[9 Value], parts={parts})"


def test_a_prior_saves_itself_but_not_over_another_file(phantom_prior, tmp_path):
    (tmp_path / "mine.mprior").write_text("mine")
    with pytest.raises(mreps.Occupied):
        phantom_prior.save(tmp_path / "mine.mprior")
    for overwrite in True, False:
        phantom_prior.save(tmp_path / "mine.mprior", overwrite=overwrite)
    assert mreps.load_prior(tmp_path / "mine.mprior").digest == phantom_prior.digest
