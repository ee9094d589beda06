"""What kind of values a scan holds, and which of them an alignment matches."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from mreps.alignment.shading import PADDING_HU
from mreps.base.arrays import Array
from mreps.base.choices import ModalityChoice, require_choice
from mreps.base.errors import InputError
from mreps.imaging.registration.images import thinned
from mreps.imaging.volume import Modality, Scan, Volume

Look = Literal["bone", "tissue", "signal"]
"""CT's bones alone; all of CT's tissues; or values on no fixed scale, as in MR."""

_METAL_HU, _AIR_HU = 2000.0, -400.0


@dataclass(frozen=True)
class Intensities:
    least: float
    low: float  # the 0.5th percentile
    high: float  # the 99.5th percentile of what is above the least value
    ceiling: float  # above it are fat and vessels in MR, which would outshine all else
    hounsfield: bool

    @property
    def span(self) -> str:
        return f"{self.low:.4g} to {self.high:.4g}"

    def seen_as(self, look: Look, values: Array, level: Array | float = 0.0) -> Array:
        """Return what is matched of these values, with NaN for those that must not steer.

        `level` is the soft tissue's own in CT, which a cone beam's shading moves.
        """
        if look == "signal":
            blank = values <= self.least if self.low < self.high else False
            return np.where(blank, np.nan, np.minimum(values, self.ceiling) / (self.high - self.least))
        padding, values = values < PADDING_HU, values - level
        if look == "bone":
            seen, ignored = np.clip(values, 130, 600), (values > _METAL_HU) | (values < _AIR_HU) | padding
        else:
            seen, ignored = (
                np.clip(values, -200, 100) + np.clip(values, -200, 600) / 2,
                (values > _METAL_HU) | padding,
            )
        seen /= 500
        np.copyto(seen, np.nan, where=ignored)
        return seen


def intensities_of(image: Volume) -> Intensities:
    """Describe an image's values from some thirty thousand of its voxels."""
    values = thinned(image, (np.prod(image.grid.shape) * image.grid.voxel_mm3 / 30_000) ** (1 / 3)).array
    values = np.sort(values[np.isfinite(values)])
    if not len(values) or values[0] == values[-1]:
        return Intensities(0.0, 0.0, 0.0, 0.0, False)
    low, high = values[len(values) // 200], np.percentile(values[values > values[0]], 99.5)
    tissue = np.median(values[values > values.mean(dtype=float)])
    ceiling = min(high, tissue + 0.5 * (tissue - min(low, 0)))
    soft = values[(values > -450) & (values < 300)]  # a cone beam may show it 300 HU low
    # CT in Hounsfield units has fat or air below zero, and most of the body near it.
    negative = low < -max(30, 0.02 * high)
    hounsfield = negative and len(soft) > max(0.4 * np.sum(values > -500), 0.03 * np.sum(values > -1500))
    return Intensities(float(values[0]), float(low), float(high), float(ceiling), bool(hounsfield))


@dataclass(frozen=True)
class Kind:
    """The kind of scan that a prior was trained on."""

    modality: Modality
    stated: Modality | None  # by the training files
    channels: int
    intensities: Intensities

    @property
    def hounsfield(self) -> bool:
        return self.modality == "ct" and self.intensities.hounsfield

    def require(self, scan: Scan, found: Intensities) -> None:
        """Raise InputError unless the scan, whose values are described by `found`, is of this kind."""
        name = self.modality.upper()
        if len(scan.channels) != self.channels:
            raise InputError(
                f"The prior takes {self.channels} channel(s), and this scan has {len(scan.channels)}. "
                "Give the same channels as in training, in the same order."
            )
        if scan.modality and scan.modality not in (self.modality, self.stated):
            raise InputError(
                f"The scan is {scan.modality.upper()} and the prior is for {name}. Use a prior that suits it."
            )
        if found.high <= found.least:
            raise InputError(
                "The image is blank: it holds one value throughout. Check that it is the right file."
            )
        ranges = (
            f"The scan's values run from {found.span}, and the training {name}'s from {self.intensities.span}"
        )
        if self.hounsfield and not found.hounsfield:
            raise InputError(
                f"{ranges}: it is MR, or CT rescaled out of Hounsfield units. Give CT in Hounsfield units."
            )
        if found.hounsfield and not self.intensities.hounsfield and not scan.modality:
            raise InputError(
                f"{ranges}: it is CT in Hounsfield units, and they were not. Use a prior that suits it."
            )


def usual_kind(scans: Sequence[Scan], found: Sequence[Intensities], modality: str) -> tuple[Kind, list[int]]:
    """Return the kind that most of the training scans are, and which ones those are."""
    require_choice("modality", modality, ModalityChoice)
    traits = [
        (one.high > one.least, len(scan.channels), one.hounsfield)
        for scan, one in zip(scans, found, strict=True)
    ]
    usual = max(traits, key=lambda trait: (trait[0], traits.count(trait)))
    cases = [case for case, trait in enumerate(traits) if trait == usual]
    scan, intensities = scans[cases[0]], found[cases[0]]
    if modality == "auto" and scan.modality == "ct" and not intensities.hounsfield:
        raise InputError(
            f"The training CT's values run from {intensities.span}, which are not Hounsfield units. "
            "Give CT in Hounsfield units, or choose --modality mr for values on no fixed scale."
        )
    is_ct = modality == "ct" or (modality == "auto" and scan.modality != "mr" and intensities.hounsfield)
    return Kind("ct" if is_ct else "mr", scan.modality, len(scan.channels), intensities), cases
