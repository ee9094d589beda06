"""What a user may choose, as the engine, the command line and the panels all offer it."""

from typing import Any, Literal, get_args

from mreps.base.errors import InputError
from mreps.base.words import listed

Alignment = Literal["bones", "image", "landmarks", "centre"]
Align = Literal["auto", Alignment]
ModalityChoice = Literal["auto", "ct", "mr"]
FigureChoice = Literal["auto", "slab", "tube"]
MatchChoice = Literal["auto", "quantiles", "learned"]
Stage = Literal["start", "object", "atom", "voxel"]
StartChoice = Literal["auto", "contours", "fit"]
LabelFormat = Literal["seg.nrrd", "nifti", "rtstruct", "dicom-seg"]
USUAL_TOLERANCE_MM = 2.0


def require_choice(what: str, value: str, kind: Any) -> None:
    """Raise InputError unless the value is one of a Literal's."""
    if value not in get_args(kind):
        raise InputError(f"There is no {what} {value!r}. Choose among: {listed(get_args(kind))}.")


def require_tolerance(mm: float) -> None:
    if not 0 < mm < float("inf"):
        raise InputError(f"The tolerance must be a positive distance in mm, not {mm:g}.")
