"""The trees of version 1 of priors, results and fits: bare fields, read back by the classes' type hints."""

from collections.abc import Callable, Mapping
from dataclasses import MISSING, fields, is_dataclass
from functools import cache
from types import NoneType, UnionType
from typing import Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

import numpy as np

from mreps.base.arrays import Array

T = TypeVar("T")
_hints = cache(get_type_hints)


def to_tree(value: Any, store: Callable[[Array], Any] = np.ndarray.tolist) -> Any:
    """Return dicts, lists and scalars. `store` gives what stands in the tree for an array."""
    if isinstance(value, np.ndarray):
        return store(value)
    if isinstance(value, np.generic):
        return value.item()
    if is_dataclass(value):
        return {
            field.name: to_tree(getattr(value, field.name), store) for field in fields(value) if field.init
        }
    if isinstance(value, Mapping):
        return {key: to_tree(item, store) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return [to_tree(item, store) for item in value]
    if isinstance(value, str | int | float | None):
        return value
    raise TypeError(f"A {type(value).__name__} cannot be stored.")


def from_tree(kind: type[T], tree: Any, load: Callable[[Any], Array] = np.array) -> T:
    """Rebuild a `kind`; raise ValueError if the tree is not one.

    Unknown keys are ignored, and a field with a default may be absent.
    """
    return _build(kind, tree, load, kind.__name__)


def _build(hint: Any, tree: Any, load: Callable[[Any], Array], place: str) -> Any:
    origin, parts = get_origin(hint) or hint, get_args(hint)
    if origin in (Union, UnionType):
        hint = next((part for part in parts if _suits(part, tree)), parts[0])
        return _build(hint, tree, load, place)
    if not _suits(hint, tree):
        raise ValueError(f"{place} cannot be {str(tree)[:30]}")
    if origin is np.ndarray:
        return load(tree)
    if origin is tuple:
        hints = [parts[0]] * len(tree) if parts[-1] is Ellipsis else parts
        return tuple(_build(part, item, load, place) for part, item in zip(hints, tree, strict=True))
    if origin in (dict, Mapping):
        return {key: _build(parts[1], item, load, place) for key, item in tree.items()}
    if is_dataclass(origin):
        values = {}
        for field in fields(origin):
            inner = f"{place}.{field.name}"
            if field.name in tree:
                values[field.name] = _build(_hints(hint)[field.name], tree[field.name], load, inner)
            elif field.init and field.default is MISSING and field.default_factory is MISSING:
                raise ValueError(f"{inner} is missing")
        return hint(**values)
    return float(tree) if hint is float else tree


def _suits(hint: Any, tree: Any) -> bool:
    """Return whether the top of the tree has the form that the hint asks for."""
    origin = get_origin(hint) or hint
    if origin is Literal:
        return tree in get_args(hint)
    if origin is np.ndarray:
        return tree is not None
    if origin is tuple:
        return isinstance(tree, list)
    if origin in (dict, Mapping) or is_dataclass(origin):
        return isinstance(tree, dict)
    if origin is float:
        return isinstance(tree, int | float)
    if origin in (str, int, bool, NoneType):
        return isinstance(tree, origin)
    raise TypeError(f"A field of type {hint} cannot be stored.")
