"""The phrases that `mreps info` uses for every kind of file."""

from collections.abc import Iterable, Iterator
from typing import SupportsInt

from mreps.base.words import counted
from mreps.imaging.volume import Grid
from mreps.io.images.scans import extent_of

Lines = Iterator[str]


def indented(lines: Iterable[str]) -> Lines:
    return (f"  {line}" for line in lines)


def millilitres(mm3: float) -> str:
    return f"{mm3 / 1000:,.1f} mL" if mm3 >= 1000 else f"{mm3 / 1000:.2g} mL"


def voxel_count(voxels: SupportsInt, grid: Grid) -> str:
    return f"{counted(int(voxels), 'voxel')}, {millilitres(int(voxels) * grid.voxel_mm3)}"


def grid_lines(grid: Grid) -> Lines:
    spacing = " x ".join(f"{step:.4g}" for step in grid.spacing)
    yield f"{' x '.join(map(str, grid.shape))} voxels of {spacing} mm"
    yield f"LPS {extent_of(grid.corners)}"
