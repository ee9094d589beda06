"""What the worker keeps between jobs, so that an edit reads nothing."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from weakref import WeakKeyDictionary

import numpy as np

from mreps import Prior, Result
from mreps.base.arrays import Array
from mreps.base.progress import Progress
from mreps.imaging.volume import Grid, Scan
from mreps.io.files import existing
from mreps.io.images.scans import read_scan
from mreps.io.stored.archive import SCRATCH, read_archive
from mreps.io.stored.prior_file import Outdated, read_prior
from mreps.io.stored.results import result_from_bytes, result_to_bytes
from mreps.workflows.edit import made_by
from mreps.workflows.inputs.loading import usable

_RESULTS_KEPT = 4
_results: dict[bytes, Result] = {}
_retrained: WeakKeyDictionary[Outdated, Prior] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class Inputs:
    scan_file: str  # a scratch archive; its name changes whenever its content does
    grid: Grid  # the image node's, on which segments are written
    prior_file: str | None

    @property
    def scan(self) -> Scan:
        return scan_at(self.scan_file)[0]

    def prior(self, progress: Progress) -> Prior | None:
        return prior_at(self.prior_file, progress) if self.prior_file else None

    def prior_of(self, result: Result) -> Prior | Outdated | None:
        """Return the prior if it is still there, and still the one that made the result."""
        prior = stored_at(self.prior_file) if self.prior_file and Path(self.prior_file).is_file() else None
        return prior if prior and made_by(result, prior) else None


@lru_cache(1)
def scan_at(file: str) -> tuple[Scan, tuple[str, ...]]:
    """Return the scan, mended as one from a file would be, and the notes of that."""
    notes: list[str] = []
    return read_scan(read_archive(file, Scan, SCRATCH), note=notes.append), tuple(notes)


def prior_at(file: str, progress: Progress) -> Prior:
    """Return a prior that can segment. One of an earlier version is retrained once."""
    stored = stored_at(file)
    if isinstance(stored, Outdated) and stored not in _retrained:
        _retrained[stored] = usable(stored, file, None, None, progress)
    return _retrained[stored] if isinstance(stored, Outdated) else stored


def stored_at(file: str) -> Prior | Outdated:
    status = existing(file).stat()
    return _prior(file, status.st_mtime_ns, status.st_size)


@lru_cache(2)
def _prior(file: str, *stamp: int) -> Prior | Outdated:
    return read_prior(file)


def state_of(result: Result) -> Array:
    """Return the bytes that stand for a result in the panel and in the scene."""
    data = result_to_bytes(result)
    _keep(data, result)
    return np.frombuffer(data, np.uint8)


def result_of(state: Array) -> Result:
    data = state.tobytes()
    return _keep(data, _results.pop(data) if data in _results else result_from_bytes(data))


def _keep(data: bytes, result: Result) -> Result:
    _results[data] = result
    if len(_results) > _RESULTS_KEPT:
        del _results[next(iter(_results))]
    return result
