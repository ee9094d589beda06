"""The types that the verbs take. `help(mreps)` says what each form means."""

from collections.abc import Mapping, Sequence, Set
from typing import Protocol

from mreps.base.arrays import Array
from mreps.imaging.marks import Contour, Landmarks
from mreps.imaging.surface import Surface
from mreps.imaging.volume import Scan, Volume
from mreps.io.files import Source
from mreps.io.images.nibabel import NibabelImage


class SimpleITKImage(Protocol):
    """A `SimpleITK.Image`, named without loading that library."""

    def GetDirection(self) -> tuple[float, ...]: ...


_Voxels = Source | SimpleITKImage | NibabelImage | Volume
Image = _Voxels | Scan | Sequence[_Voxels]
"""One scan; a list gives its channels."""
Images = _Voxels | Scan | Sequence[Image] | Mapping[str, Image] | Set[Source]
"""One case or several; a list has a case in each place."""

Label = _Voxels | Surface | Mapping[str, _Voxels | Surface]
"""One case's labels, or a mask for each organ."""
Labels = Label | Sequence[Label] | Mapping[str, Label] | Set[Source]

_Named = Source | Landmarks
NamedPoints = _Named | Sequence[_Named] | Mapping[str, _Named] | Set[Source]

Points = Source | Array | Sequence[float] | Sequence[Sequence[float] | Array]
"""A markups file, or LPS mm of shape (3,) or (n, 3)."""
Curves = Label | Sequence[Contour]
