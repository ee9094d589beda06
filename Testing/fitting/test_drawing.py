import numpy as np
import pytest
from support.drawn import GRID, circle

from mreps.base.arrays import dot, unit
from mreps.fitting.drawing import MOST_POINTS, Drawing, sections_of, through
from mreps.fitting.optimiser import Optimiser
from mreps.fitting.regularity import geodesic, smoothness
from mreps.fitting.seed import ellipsoid
from mreps.imaging.marks import Contour
from mreps.imaging.sections import cut
from mreps.medial.figure import Figure
from mreps.medial.tangent import Chart


def test_contours_are_grouped_by_plane_and_a_repeat_counts_once():
    contours = [
        circle(0, 5),
        circle([0, 0, 0.1], 5),
        circle([20, 0, 0], 3),
        circle(0, 5),
        circle(0, 5, (1, 0, 0)),
    ]
    sections = sections_of([*contours, Contour(np.eye(3), closed=False)])
    assert [len(section.contours) for section in sections] == [2, 1, 1]


@pytest.mark.parametrize("turn", [1, -1])
@pytest.mark.parametrize("step_mm", [0.5, 8])
def test_outward_is_out_of_the_organ_even_round_a_small_hole(turn, step_mm):
    ring = [Contour(circle(0, radius, (1, 2, 3)).points[::turn]) for radius in (12, 0.6)]
    drawing = Drawing.of(ring, step_mm, GRID)
    wanted = np.where(dot(drawing.points, drawing.points) > 4, 1, -1)
    assert np.allclose(dot(drawing.outward, unit(drawing.points)), wanted, atol=0.02)


def test_the_edge_of_the_image_is_no_boundary():
    edge = GRID.corners[:, 0].max()
    square = Contour([[20, -10, 0], [edge, -10, 0], [edge, 10, 0], [20, 10, 0]])
    points = Drawing.of([square], 1, GRID).points
    assert len(points) > 55
    assert (points[:, 0] < edge).all()


def test_long_contours_are_sampled_more_coarsely():
    drawing = Drawing.of([circle([0, 0, z], 30) for z in range(-30, 30)], 0.5, GRID)
    assert len(drawing.points) == pytest.approx(MOST_POINTS, rel=0.05)


def test_a_model_is_drawn_through_a_contour():
    start, across = ellipsoid(Figure("slab", 9, 5), np.array([25, 14, 9.0])), np.array([1.0, 0, 0])
    terms = [
        through(Drawing.of([circle(0, 11, across)], 1, GRID), 10),
        geodesic(start, 1e-3),
        smoothness(start, 0.1, 0.1),
    ]
    (section,) = cut(Optimiser(Chart(start)).run(start, terms).model.surface, np.zeros(3), across)
    assert np.abs(np.linalg.norm(section.points, axis=1) - 11).max() < 0.4
