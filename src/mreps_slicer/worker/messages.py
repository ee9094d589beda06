"""Values on their way to and from the worker, as uncompressed scratch files."""

import json
from collections.abc import Callable
from dataclasses import make_dataclass
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, get_type_hints

import numpy as np

from mreps.base.arrays import Array
from mreps.io.files import writing
from mreps.io.stored.records import from_tree, to_tree

T = TypeVar("T")
REQUEST, REPLY = "request", "reply"  # the files' names


def write(path: Path, value: object) -> None:
    """Write a line of JSON, and then the bytes of its arrays."""
    arrays: list[Array] = []

    def store(array: Array) -> list[Any]:
        order: Any = "F" if array.flags.f_contiguous else "C"
        arrays.append(array.ravel(order))
        return [len(arrays) - 1, array.shape, order]

    tree = to_tree(value, store)
    with writing(path), path.open("wb") as file:
        file.write(json.dumps([[(array.dtype.str, array.size) for array in arrays], tree]).encode() + b"\n")
        file.writelines(array.data for array in arrays)


def read(path: Path, kind: type[T]) -> T:
    with path.open("rb") as file:
        sizes, tree = json.loads(file.readline())
        arrays = [np.empty(size, dtype) for dtype, size in sizes]
        for array in arrays:
            file.readinto(array.data)
    return from_tree(kind, tree, lambda stored: arrays[stored[0]].reshape(stored[1], order=stored[2]))


@cache
def request_type(job: Callable[..., Any]) -> type[Any]:
    """Return a dataclass of the job's arguments, less the progress callback."""
    hints = get_type_hints(job)
    return make_dataclass(
        "Request", [item for item in hints.items() if item[0] not in ("progress", "return")]
    )


@cache
def reply_type(job: Callable[..., Any]) -> type[Any]:
    return make_dataclass("Reply", [("value", get_type_hints(job)["return"])])
