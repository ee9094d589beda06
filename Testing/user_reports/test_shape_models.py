"""Faults of shape models that users reported against other tools."""

import numpy as np
from scipy.spatial import KDTree
from support import clinic

import mreps
from mreps.imaging.crossing import crossing_among
from mreps.imaging.volume import Volume
from mreps.medial.legality import is_legal
from mreps.shape.prior import ShapePrior

GRID = clinic.grid_round(np.zeros(3), (1.5, 1.5, 1.5), reach=36)
POINTS = clinic.centres(GRID)


def test_atoms_keep_their_side_as_two_axes_pass_through_equal_length():
    """SCIInstitute/ShapeWorks#1104"""
    radii = [np.array([24, 12 + change, 12 - change]) for change in np.linspace(-2, 2, 10)]
    masks = [Volume(np.linalg.norm(POINTS / each, axis=-1) < 1, GRID.index_to_world) for each in radii]
    fits = mreps.fit(masks, "organ", jobs=1).values()
    on_sphere = np.array([fit["organ"].model.tips / each for fit, each in zip(fits, radii, strict=True)])
    assert np.linalg.norm(on_sphere - on_sphere.mean(axis=0), axis=2).max() < 0.35


def banana(bend_mm):
    """A rod 16 mm thick, bent through 140° about the z axis."""
    x, y, z = np.moveaxis(POINTS, -1, 0)
    angle = np.arctan2(y, x).clip(*np.radians([-70, 70]))
    apart = np.sqrt((x - bend_mm * np.cos(angle)) ** 2 + (y - bend_mm * np.sin(angle)) ** 2 + z**2)
    return Volume(apart < 8, GRID.index_to_world)


def test_tight_bends_and_far_samples_neither_fold_nor_cross():
    """Kitware/SlicerSALT#237"""
    fits = [
        fit["organ"] for fit in mreps.fit([banana(bend) for bend in (10, 16, 24)], "organ", jobs=1).values()
    ]
    shape = ShapePrior.learn([fit.model for fit in fits])
    extremes = [shape.along(sd * mode) for mode in np.eye(len(shape.variances)) for sd in (-3, 3)]
    assert min(fit.dice for fit in fits) > 0.9 and len(extremes) == 4
    for model in [fit.model for fit in fits] + extremes:
        corners = model.surface.vertices[model.surface.triangles]
        reach = 2 * np.linalg.norm(corners - corners.mean(axis=1, keepdims=True), axis=2).max()
        near = KDTree(corners.mean(axis=1)).query_pairs(reach, output_type="ndarray")
        assert is_legal(model) and not len(crossing_among(model.surface, near))
