"""A repr of a line or two for every value. A dataclass's own prints its arrays: a megabyte for a prior."""

import sys
import textwrap
from collections.abc import Collection, Mapping
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

LONGEST = 200
_PART = 48  # characters; a part that is longer shows only what it is


def shorten_reprs() -> None:
    """Give `brief` to each dataclass of the project that is loaded, unless it has a repr of its own."""
    for name, module in list(sys.modules.items()):
        for kind in list(vars(module).values()) if name.startswith("mreps.") else ():
            ours = isinstance(kind, type) and is_dataclass(kind) and kind.__module__ == name
            if ours and hasattr(kind.__repr__, "__wrapped__"):  # as the one that `dataclass` makes has
                kind.__repr__ = brief


def brief(value: Any) -> str:
    """Return a dataclass's name and fields, each as short as it must be."""
    parts = ", ".join(
        f"{field.name}={_part(getattr(value, field.name))}" for field in fields(value) if field.repr
    )
    name = type(value).__name__
    return f"{name}({textwrap.shorten(parts, LONGEST - len(name) - 2, placeholder=' ...')})"


def _keys_of(mapping: Mapping[Any, object]) -> str:
    keys = ", ".join(f"{key!r}: ..." for key in list(mapping)[:4])
    return f"{{{keys}{f', and {len(mapping) - 4} more' * (len(mapping) > 4)}}}"


def _part(value: object) -> str:
    if isinstance(value, np.ndarray):
        return f"{value.dtype}{list(value.shape)}"
    if isinstance(value, float | np.floating):
        return f"{value:.4g}"
    if is_dataclass(value):
        whole, short = brief(value), f"{type(value).__name__}(...)"
    elif isinstance(value, Collection) and not isinstance(value, str):
        items = list(value.values() if isinstance(value, Mapping) else value)
        if isinstance(value, Mapping):
            short = _keys_of(value)
        else:
            short = f"[{len(items)} {type(items[0]).__name__}]" if items else "[]"
        whole = repr(value) if all(isinstance(item, str | int | None) for item in items) else short
    else:
        whole = repr(value)
        short = f"{whole[: _PART // 2]}...{whole[-_PART // 2 :]}"
    return whole if len(whole) <= _PART else short
