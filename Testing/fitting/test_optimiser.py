import numpy as np
import pytest
from support.shapes import FIGURES, plain, shaken

from mreps.fitting.data import between_voxels, on_boundary
from mreps.fitting.guards import Hinge, add_guards
from mreps.fitting.optimiser import Optimiser
from mreps.fitting.regularity import geodesic, mahalanobis, orthogonality, smoothness
from mreps.fitting.system import Gaussian, System
from mreps.imaging.boundary import Boundary
from mreps.imaging.transforms import affine
from mreps.imaging.volume import Grid
from mreps.medial.legality import Flow, facing, is_legal
from mreps.medial.tangent import Chart

pytestmark = pytest.mark.parametrize("figure", FIGURES)


def slopes(chart, model, residuals):
    """Return the residuals' derivative in the chart, by central differences."""
    vector = chart.log(model)
    steps = 1e-5 * np.eye(chart.dimension)
    return (
        np.array([residuals(chart.exp(vector + h)) - residuals(chart.exp(vector - h)) for h in steps]).T
        / 2e-5
    )


def system_of(chart, model, term):
    term(system := System(chart, model))
    return system


@pytest.mark.parametrize("vertex_count", [100, 500], ids=["coarse", "fine"])
def test_cost_and_normal_equations_are_those_of_the_stacked_residuals(figure, vertex_count):
    chart, model, rng = Chart(plain(figure)), shaken(plain(figure), 0.4), np.random.default_rng(1)
    vertices, directions = rng.integers(0, vertex_count, 40), rng.standard_normal((40, 3))
    root, gaussian = rng.standard_normal((4, len(model.handles))), rng.standard_normal((2, chart.dimension))
    corners, spokes, local = (
        rng.integers(0, 500, (5, 2)),
        rng.integers(0, 30, 5),
        rng.standard_normal((5, 3, 3)),
    )

    def parts(model):
        moved = model.implied.vertices - chart.origin.implied.vertices
        hubs = (model.spoke_hubs - chart.origin.spoke_hubs)[spokes, None]
        return [
            np.sum(directions * moved[vertices], axis=1),
            np.sum(local * np.hstack([moved[corners], hubs]), axis=(1, 2)),
            (root @ (model.handles - chart.origin.handles)).ravel(),
            gaussian @ (chart.log(model) - 0.5),
        ]

    system, now = System(chart, model), parts(model)
    system.add_planes(vertices, directions, now[0], np.full(40, 2.0))
    system.parts[0].add_rows(np.column_stack([corners, model.mesh.hub_points[spokes]]), local, now[1], 2.0)
    system.parts[0].add_spread(2 * root.T @ root, model.handles - chart.origin.handles)
    system.add_gaussian(Gaussian(gaussian.T @ gaussian, 2.0), 0.5)
    assert system.cost == pytest.approx(2 * np.sum(np.concatenate(now) ** 2))
    jacobian = slopes(chart, model, lambda each: np.concatenate(parts(each)))
    for basis in None, np.linalg.qr(rng.standard_normal((chart.dimension, 7)))[0].T.astype(np.float32):
        ((_, hessian, gradient),) = system.normal_equations(basis=basis)
        along = jacobian if basis is None else jacobian @ basis.T
        np.testing.assert_allclose(hessian, 2 * along.T @ along, atol=2e-3)
        np.testing.assert_allclose(gradient, 2 * along.T @ np.concatenate(now), atol=1e-3)


def goal_of(model):
    return model.transformed(affine(1.15 * np.eye(3), np.array([1, -1, 0.5]))).surface


TERMS = {
    "orthogonality": (lambda model: orthogonality(1), 0.9999),
    "smoothness": (lambda model: smoothness(model, 1, 2), 0.9999),
    "geodesic": (lambda model: geodesic(model, 1), 0.9999),
    "guards": (lambda model: add_guards, 0.8),
    "boundary": (lambda model: on_boundary(Boundary.of_surface(goal_of(model)), reach_mm=1), 0.8),
    "voxels": (lambda model: between_voxels(goal_of(model).fill(GRID), 1), 0.8),
}
GRID = Grid.spanning(np.array([-28, -16, -12]), np.array([28, 16, 12]), 1.0)


@pytest.mark.parametrize("name", TERMS)
def test_a_terms_gradient_is_that_of_its_cost(figure, name, monkeypatch):
    """Data terms and guards hold their normals still, so theirs is only near it."""
    monkeypatch.setattr("mreps.fitting.guards.WALLS", Hinge(0, 0))  # all in its normals; see test_figures
    (make, least), chart = TERMS[name], Chart(plain(figure))
    term, model = make(chart.origin), shaken(chart.origin, 1.5 if name == "guards" else 0.3)
    gradient = 2 * system_of(chart, model, term).normal_equations()[0].gradient
    way = gradient / np.linalg.norm(gradient)
    after, before = (
        system_of(chart, chart.exp(chart.log(model) + h * way), term).cost for h in (1e-4, -1e-4)
    )
    assert least < (after - before) / 2e-4 / (gradient @ way) < 1 / least


def test_the_guards_alone_unfold_a_folded_model(figure):
    def folding(model):
        terms = Flow.of(model).bernstein
        return -np.minimum(terms, 0).sum() / np.abs(terms[2]).mean()

    model = shaken(plain(figure), 2.0)
    after = Optimiser(Chart(plain(figure))).descend(model, []).model
    assert Flow.of(model).folded.any() and folding(after) < 0.1 * folding(model)
    assert np.sum(facing(after)[0] < 0) < 0.3 * np.sum(facing(model)[0] < 0)


def test_a_known_model_is_recovered_and_every_step_lowers_the_cost(figure):
    start, goal = plain(figure), Boundary.of_surface(goal_of(plain(figure)))
    terms = [on_boundary(goal, fine=True), smoothness(start, 0.01, 0.01)]
    runs = [Optimiser(Chart(start), steps=steps).run(start, terms) for steps in (0, 1, 2, 30, 60)]
    assert [run.converged for run in runs] == [False, False, False, True, True]
    assert runs[0].cost > runs[1].cost > runs[2].cost > runs[3].cost == runs[4].cost
    assert runs[3].cost == pytest.approx(Optimiser(Chart(start)).cost(runs[3].model, terms))
    assert goal.distances(start.surface.vertices).mean() > 1
    assert goal.distances(runs[3].model.surface.vertices).mean() < 0.05


def test_a_step_that_raises_the_cost_is_not_taken(figure):
    def misleading(system):
        system.add_planes(
            np.zeros(1, int), np.eye(3)[:1], np.ones(1), np.ones(1), 99 - system.model.tips[0, 0]
        )

    start = plain(figure)
    assert Optimiser(Chart(start)).run(start, [misleading]).model is start


@pytest.mark.parametrize("seed", range(3))
def test_the_result_is_legal_however_hard_it_is_pulled_into_a_fold(figure, seed):
    start, wanted = plain(figure), shaken(plain(figure), 3.0, seed)
    found = Optimiser(Chart(start)).run(start, [geodesic(wanted, 10.0**seed)]).model
    assert not is_legal(wanted) and is_legal(found)
    assert np.abs(found.tips - wanted.tips).mean() < np.abs(start.tips - wanted.tips).mean()


def test_steps_stay_in_a_basis(figure):
    chart = Chart(plain(figure))
    basis, pull = np.eye(chart.dimension)[:5], mahalanobis(np.ones(chart.dimension), 1e3, 0.2)
    found = Optimiser(chart, basis, tolerance=0).run(chart.origin, [pull]).model
    assert chart.log(found) == pytest.approx(0.2 * basis.sum(axis=0), abs=0.01)
