import numpy as np
import pytest
from support.drawn import GRID, POINTS, circle

from mreps.fitting.drawing import Drawing
from mreps.imaging.depths import depth_of, surface_of
from mreps.imaging.volume import Volume
from mreps.segmentation.kriging import CLOSE, NEAR, WIDE, conformed, misfit_mm


def ball(radius, centre=(0, 0, 0)):
    return depth_of(Volume(radius - np.linalg.norm(POINTS - centre, axis=-1), GRID.index_to_world), 5.0)


def drawing(radius, heights):
    return Drawing.of([circle([0, 0, z], np.sqrt(radius**2 - z**2)) for z in heights], 1.25, GRID)


@pytest.mark.parametrize("wrong", [ball(17), ball(23), ball(20, (4, 0, 0))], ids=["small", "large", "aside"])
def test_an_error_on_the_drawn_planes_is_mended_between_them_too(wrong):
    drawn = drawing(20, (-15, 0, 15))
    mended = conformed(wrong, drawn, (WIDE, NEAR, CLOSE))
    before, after = (np.abs(np.linalg.norm(surface_of(one).vertices, axis=1) - 20) for one in (wrong, mended))
    assert misfit_mm(wrong, drawn) > 2 and misfit_mm(mended, drawn) < 0.15
    assert after.mean() < 0.2 * before.mean()


def test_a_drawing_on_the_boundary_moves_nothing():
    vertices = surface_of(conformed(ball(20), drawing(20, (-10, 5)), (WIDE, NEAR, CLOSE))).vertices
    assert np.abs(np.linalg.norm(vertices, axis=1) - 20).max() < 0.35


def test_the_closest_scale_leaves_distant_parts_alone():
    vertices = surface_of(conformed(ball(20), drawing(21, (15,)), (CLOSE,))).vertices
    assert np.abs(np.linalg.norm(vertices[vertices[:, 2] < 5], axis=1) - 20).max() < 0.2
