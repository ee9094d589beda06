"""An image series, and the files drawn on one, as their headers describe them."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mreps.base.arrays import Array, unit
from mreps.imaging.volume import DICOM_MODALITIES, Modality
from mreps.io.dicom.pixels import Encoding
from mreps.io.dicom.values import ValueTransform

_ON_GRID_MM = 0.11  # positions are often rounded to a tenth of a millimetre
SAME_PLANE_MM = 0.01


@dataclass(frozen=True, eq=False)
class Slice:
    path: Path
    frame: int | None  # its place in a multi-frame file, from 0
    class_uid: str
    instance_uid: str
    position: Array  # the centre of its first pixel
    encoding: Encoding
    transform: ValueTransform
    instance_number: float
    traits: dict[str, str]  # what can tell it from another image at its position, such as its echo


@dataclass(frozen=True, eq=False)
class Series:
    """One volume of a series: parallel slices of one size, in order along their normal."""

    uid: str
    number: str
    description: str
    modality: str
    frame_uid: str
    size: tuple[int, int]  # columns, rows
    steps: Array  # (2, 3): from one column to the next, and from one row to the next
    slices: tuple[Slice, ...]
    volume: int = 0  # which it is, from 1, if the series has several
    volume_name: str = ""  # such as "echo 2"
    is_contrast: bool = False  # it shows the same moment as the series' other volumes
    damaged_beside: int = 0  # files in its folder that may have been its slices

    @property
    def normal(self) -> Array:
        return unit(np.cross(*self.steps))

    @property
    def positions(self) -> Array:
        return np.array([part.position for part in self.slices])

    @property
    def heights(self) -> Array:
        return self.positions @ self.normal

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
        volume = f":{self.volume}" if self.volume else ""
        described = f' "{self.description}"' if self.description else ""
        facts = filter(None, [self.modality, f"{len(self.slices)} slices", self.volume_name])
        return f"{self.number or self.uid}{volume}{described} ({', '.join(facts)})"


@dataclass(frozen=True)
class StructureSet:
    """An RTSTRUCT or a SEG, and the images that it was drawn on."""

    path: Path
    modality: str
    series_uids: tuple[str, ...]
    frame_uids: tuple[str, ...]
    instance_uids: tuple[str, ...]

    def refers_to(self, series: Series) -> bool:
        """Go by the series that it names, or by its frame of reference if it names none."""
        return series.uid in self.series_uids if self.series_uids else series.frame_uid in self.frame_uids

    def names_slices_of(self, series: Series) -> bool:
        return not {part.instance_uid for part in series.slices}.isdisjoint(self.instance_uids)


def is_even(heights: Array) -> bool:
    """Whether rising heights are equally far apart, but for rounding."""
    even = np.linspace(heights[0], heights[-1], len(heights))
    return len(heights) < 3 or bool(np.abs(heights - even).max() <= min(_ON_GRID_MM, (even[1] - even[0]) / 4))
