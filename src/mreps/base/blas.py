"""Keeping linear algebra to one thread inside a program that has loaded NumPy already.

The wheels of NumPy and SciPy each bring an OpenBLAS with its own threads. Calls that alternate between the
two make those fight for the cores, which doubles the time. Other builds share one library.
"""

import ctypes
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from typing import Any

_SUFFIXES = {"numpy": "64_", "scipy": ""}  # of the library's function names


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """A block, or a decorator, after which the caller's own settings hold again."""
    with ExitStack() as restore:
        for package in _SUFFIXES.keys() & sys.modules.keys():
            for get, put in _controls(package):
                restore.callback(put, get())
                put(1)
        yield


@cache
def _controls(package: str) -> list[list[Any]]:
    home = Path(sys.modules[package].__path__[0])
    files = [*home.with_suffix(".libs").glob("*scipy_openblas*"), *home.glob(".dylibs/*scipy_openblas*")]
    names = [f"scipy_openblas_{verb}_num_threads{_SUFFIXES[package]}" for verb in ("get", "set")]
    libraries = (ctypes.CDLL(str(file)) for file in files)
    return [[getattr(library, name) for name in names] for library in libraries if hasattr(library, names[0])]
