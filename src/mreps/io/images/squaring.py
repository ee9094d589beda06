"""Give a volume axes at right angles, as distances, ITK and Slicer's files need."""

import numpy as np

from mreps.base.errors import InputError
from mreps.imaging.transforms import about, affine
from mreps.imaging.volume import Grid, Volume
from mreps.io import limits
from mreps.io.files import Note

_EXACT = 1e-5  # cosines between axes, up to which a header is taken as it is
_SLIGHT = 2e-3  # and up to which the header is mended, rather than the voxels moved
_FLAT = 0.9


def squared(volume: Volume, source: object, note: Note, *, labels: bool = False) -> Volume:
    """Return the volume on a grid without shear."""
    grid = volume.grid
    if not (np.abs(grid.corners) < limits.REACH_MM).all() or grid.spacing.min() < 1e-9:
        raise InputError(
            f"The origin or spacing of {source} is no patient's. Check that it is in millimetres."
        )
    axes = grid.index_to_world[:3, :3] / grid.spacing
    skew = np.abs(axes.T @ axes - np.eye(3)).max()
    if skew > _FLAT or abs(np.linalg.det(axes)) < 1 - _FLAT:
        raise InputError(
            f"The axes of {source} lie nearly in one plane. Mend its header, or export it again."
        )
    if skew <= _EXACT:
        return volume
    degrees = np.degrees(np.arcsin(skew))
    if skew <= _SLIGHT:
        oblique = np.sort(np.abs(axes), axis=0)[1].max() > 2 * _SLIGHT
        if not oblique and skew > _SLIGHT / 10:  # oblique axes are this far off once written in decimals
            note(f"The axes of {source} were {degrees:.2g}° off square, and were squared up.")
        u, _, vt = np.linalg.svd(axes)
        return Volume(volume.array, about(u @ vt * grid.spacing, grid.index(grid.centre), grid.centre))
    note(f"The axes of {source} are {degrees:.1f}° off square, as with a tilted gantry, so it was resampled.")
    square = _square_grid(grid)
    limits.check_voxels(source, square.shape)
    moved = volume.resampled(square, order=0 if labels else 1, outside=0 if labels else volume.array.min())
    return moved.with_array(moved.array.astype(volume.array.dtype)) if labels else moved


def _square_grid(grid: Grid) -> Grid:
    """Return a square grid that covers this one and keeps its first axis and its slice planes."""
    q, r = np.linalg.qr(grid.index_to_world[:3, :3])
    start = Grid(grid.shape, affine(q * np.diag(r), grid.index_to_world[:3, 3]))
    centres = grid.corners - 0.5 * np.sign(grid.index(grid.corners)) @ grid.index_to_world[:3, :3].T
    index = start.index(centres)
    low, high = np.floor(index.min(axis=0) + 1e-3), np.ceil(index.max(axis=0) - 1e-3)
    return Grid(tuple(high - low + 1), start.index_to_world @ affine(shift=low))
