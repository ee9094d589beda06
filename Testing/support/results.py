"""Results made from plain shapes, with no image and no training."""

from functools import cache

import numpy as np
from vtkmodules.vtkFiltersCore import vtkImplicitPolyDataDistance

from mreps.fitting.mask import fit_mask
from mreps.imaging.depths import depth_of, surface_of
from mreps.imaging.marks import Contour
from mreps.imaging.transforms import affine
from mreps.imaging.volume import Grid, Scan, Volume
from mreps.medial.legality import is_legal
from mreps.segmentation.ends import trimmed
from mreps.segmentation.result import OrganResult, Result
from mreps.uncertainty.risk import Risk
from mreps.uncertainty.verdict import Verdict

GRID = Grid.spanning(np.full(3, -45.0), np.full(3, 45.0), 1.0)
SCAN = Scan((Volume(np.zeros(GRID.shape, np.int16), GRID.index_to_world),))
RADII = (22.0, 14.0, 9.0)
X, Y, Z = GRID.world(np.moveaxis(np.indices(GRID.shape), 0, -1)).transpose(3, 0, 1, 2)


def ball(centre, radii):
    a, b, c = np.broadcast_to(radii, 3)
    return ((X - centre[0]) / a) ** 2 + ((Y - centre[1]) / b) ** 2 + ((Z - centre[2]) / c) ** 2 < 1


def mask(inside):
    return Volume(inside, GRID.index_to_world)


@cache
def slab():
    """An ellipsoid of `RADII` about the origin."""
    return fit_mask(mask(ball((0, 0, 0), RADII)), figure="slab").model


@cache
def tube():
    """A cylinder of radius 7 about z, from -24.5 to 24.5."""
    return fit_mask(mask((np.hypot(X, Y) < 7) & (np.abs(Z) < 25)), figure="tube").model


@cache
def _solid(model, shift, scale):
    model = model.transformed(affine(scale * np.eye(3), np.array(shift, float)))
    low, high = np.floor(model.tips.min(axis=0) - 5), np.ceil(model.tips.max(axis=0) + 5)
    return model, depth_of(model.signed_distance(Grid.spanning(low, high, 1.0), 5.0), 4.0)


def organ_of(model, *, shift=(0, 0, 0), scale=1.0, error_mm=0.5, **fields):
    """`error_mm` is a number, or a function of the vertices. `fields` are those of OrganResult."""
    model, depth = _solid(model, tuple(shift), scale)
    surface = surface_of(trimmed(depth, fields.get("planes", ())))
    zeros = np.zeros(len(surface.vertices))
    risk = Risk(zeros + (error_mm(surface.vertices) if callable(error_mm) else error_mm), 4.0, zeros, 1.5)
    usual = {"risk": risk, "verdict": Verdict(0.95), "tolerance_mm": 2.0, "start": "given", "stages": {}}
    return OrganResult(model, depth, surface, **usual | fields)


def result_of(model, **fields):
    return Result({"organ": organ_of(model, **fields)})


def ring(z, a, b):
    angles = np.linspace(0, 2 * np.pi, 80, endpoint=False)
    return Contour(np.column_stack([a * np.cos(angles), b * np.sin(angles), np.full(80, z)]))


def heights(organ, points):
    """Signed distances from the boundary, by VTK."""
    distance = vtkImplicitPolyDataDistance()
    distance.SetInput(organ.surface.polydata())
    return np.array([distance.EvaluateFunction(point) for point in np.atleast_2d(points).astype(float)])


def is_sphere(surface):
    """Whether a surface is one closed piece with no tunnel."""
    triangles = surface.triangles
    edges, uses = np.unique(
        np.sort(triangles[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2)), axis=0, return_counts=True
    )
    return (uses == 2).all() and len(surface.vertices) - len(edges) + len(triangles) == 2


def is_sound(organ):
    """Whether the m-rep is legal and lies on the boundary, which is a sphere's."""
    on_boundary = np.median(np.abs(heights(organ, organ.model.tips))) < 1
    return is_legal(organ.model) and is_sphere(organ.surface) and on_boundary
