"""A prostate plan for the pelvis phantom: its structures, and a dose that falls off from its PTV."""

import numpy as np
from scipy import ndimage

from mreps.base.arrays import Array
from mreps.imaging.isosurface import surface_of
from mreps.imaging.marks import Contour
from mreps.imaging.surface import Surface
from mreps.imaging.transforms import apply
from mreps.imaging.volume import Grid, Volume
from mreps.phantoms.pelvis_body import FEMORAL_HEAD
from mreps.phantoms.phantom import Phantom
from mreps.radiotherapy.rules import made, parsed
from mreps.radiotherapy.structures import Structure

PRESCRIPTION_GY, FRACTIONS = 36.25, 5
_DOSE_MM, _DOSE_REACH_MM = 3.0, np.array([120.0, 90.0, 75.0])


def plan_structures(day: Phantom) -> tuple[Structure, ...]:
    image = day.scan.image
    drawn = {name.title(): surface_of(mask) for name, mask in day.masks.items()}
    arms = apply(np.linalg.inv(day.pose), _centres(image.grid)) - FEMORAL_HEAD[:3]
    femur = np.linalg.norm(arms, axis=-1) < FEMORAL_HEAD[3]
    pieces = ndimage.label(image.array > -500)[0]
    body = ndimage.binary_fill_holes(pieces == np.bincount(pieces[pieces > 0]).argmax(), np.ones((3, 3, 1)))
    isocentre = Contour(day.pose[None, :3, 3], closed=False)
    return (
        Structure("Body", 1, (0, 160, 0), "EXTERNAL", surface_of(image.with_array(body))),
        Structure("Prostate", 2, (255, 128, 0), "CTV", drawn["Prostate"]),
        Structure("Bladder", 3, (255, 255, 0), "ORGAN", drawn["Bladder"]),
        Structure("Rectum", 4, (128, 64, 0), "ORGAN", drawn["Rectum"]),
        Structure("Femur_Head_L", 5, (0, 255, 255), "ORGAN", surface_of(image.with_array(femur))),
        Structure("PTV", 10, (255, 0, 0), "PTV", made(parsed("Prostate + 6"), drawn)),
        Structure("Isocentre", 20, (255, 255, 255), "ISOCENTER", marks=(isocentre,)),
    )


def plan_dose(ptv: Surface) -> Volume:
    """Return the whole course's dose in Gy: flat in the PTV, with a penumbra and a bath round it."""
    centre = ptv.vertices.mean(axis=0)
    grid = Grid.spanning(centre - _DOSE_REACH_MM, centre + _DOSE_REACH_MM, _DOSE_MM)
    away = ndimage.distance_transform_edt(~ptv.fill(grid).array, _DOSE_MM)
    share = 0.55 * np.exp(-0.5 * (away / 6) ** 2) + 0.47 * np.exp(-away / 22)
    return Volume(
        (PRESCRIPTION_GY * ndimage.gaussian_filter(share, 0.5)).astype(np.float32), grid.index_to_world
    )


def _centres(grid: Grid) -> Array:
    return grid.world(np.moveaxis(np.indices(grid.shape, np.float32), 0, -1))
