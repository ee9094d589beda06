"""An image series and a structure set, as their headers describe them."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mreps.base.arrays import Array, unit
from mreps.imaging.volume import DICOM_MODALITIES, Modality


@dataclass(frozen=True, eq=False)
class Slice:
    path: Path
    frame: int | None  # its place in a multi-frame file, from 0
    class_uid: str
    instance_uid: str
    position: Array  # the centre of its first pixel
    slope: float
    intercept: float


@dataclass(frozen=True, eq=False)
class Series:
    """Parallel slices of one size, in order along their normal."""

    uid: str
    number: str
    description: str
    modality: str
    frame_uid: str
    size: tuple[int, int]  # columns, rows
    steps: Array  # (2, 3): from one column to the next, and from one row to the next
    slices: tuple[Slice, ...]

    @property
    def normal(self) -> Array:
        return unit(np.cross(*self.steps))

    @property
    def positions(self) -> Array:
        return np.array([part.position for part in self.slices])

    @property
    def files(self) -> tuple[Path, ...]:
        return tuple(dict.fromkeys(part.path for part in self.slices))

    @property
    def folder(self) -> Path:
        return self.slices[0].path.parent

    @property
    def scan_modality(self) -> Modality | None:
        return DICOM_MODALITIES.get(self.modality)

    def __str__(self) -> str:
        described = f' "{self.description}"' if self.description else ""
        return f"{self.number or self.uid}{described} ({self.modality}, {len(self.slices)} slices)"


@dataclass(frozen=True)
class StructureSet:
    path: Path
    label: str
    series_uids: tuple[str, ...]
    frame_uids: tuple[str, ...]

    def refers_to(self, series: Series) -> bool:
        """Go by the series that it names, or by its frame of reference if it names none."""
        return series.uid in self.series_uids if self.series_uids else series.frame_uid in self.frame_uids
