"""Organs of several figures, and fits that are medial."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support import clinic
from support.shapes import FIGURES, ball, mask_where, plain, shaken
from support.verbs import run

import mreps
from mreps.base.arrays import norm
from mreps.fitting.guards import WALLS
from mreps.fitting.mask import fit_mask
from mreps.fitting.optimiser import Optimiser
from mreps.fitting.population import fit_population
from mreps.fitting.regularity import mahalanobis, orthogonality, smoothness
from mreps.fitting.system import System
from mreps.imaging.transforms import affine
from mreps.io.meshes import read_surface
from mreps.io.stored.mrep_file import mrep_from_text, mrep_to_text, read_mrep
from mreps.medial.coordinates import Coordinates
from mreps.medial.legality import is_legal
from mreps.medial.mrep import MRep
from mreps.medial.tangent import Chart
from mreps.shape.differences import Samples
from mreps.shape.prior import ShapePrior
from mreps.shape.studies import Study, measures

SLAB, TUBE = FIGURES


def compound(place, *, indentation=False, scale=1.0):
    other = plain(replace(TUBE, indentation=indentation), (8, 2.5, 2.5))
    return MRep.joined([plain(SLAB), other.transformed(affine(scale * np.eye(3), np.array(place, float)))])


def euler(surface):
    """Return the Euler characteristic, which is 2 for each shell without handles."""
    return len(surface.vertices) - len(surface.triangles) // 2


@pytest.mark.parametrize(
    ("place", "indentation", "sign"),
    [((0, 18, 0), False, 1), ((0, 0, 0), False, 0), ((0, 0, 0), True, -1), ((0, 18, 0), True, 0)],
    ids=["piece", "hidden", "cavity", "idle"],
)
def test_the_one_boundary_holds_the_figures_less_the_indentations(place, indentation, sign):
    model = compound(place, indentation=indentation)
    host, other = (part.implied.volume_mm3 for part in model.parts)
    assert model.surface.volume_mm3 == pytest.approx(host + sign * other, abs=0.03 * other)
    assert euler(model.surface) == 2 + 2 * abs(sign)
    assert set(model.exposed[model.mesh.parts[1]]) == {bool(sign)}
    grid = mask_where(ball, (26, 24, 10)).grid
    inside = model.signed_distance(grid, 3).array > 0
    assert np.mean(inside != model.surface.fill(grid).array) < 0.002


def test_a_compound_model_is_stored_located_and_mirrored_whole():
    model = compound((20, 0, 0), indentation=True)
    read = mrep_from_text(mrep_to_text(model))
    assert read.figure == model.figure and read.tips == pytest.approx(model.tips, abs=1e-4)
    points = model.boundary.points[::17] - 0.3 * model.boundary.normals[::17]
    assert Coordinates.of(model, points).points(model) == pytest.approx(points, abs=0.05)
    mirrored = model.transformed(np.diag([-1.0, 1, 1, 1]))
    assert is_legal(mirrored) and mirrored.surface.volume_mm3 == pytest.approx(
        model.surface.volume_mm3, rel=0.01
    )
    shown = Samples.of([model, model]).surface
    assert np.median(model.surface.heights(shown.vertices + 0.3 * shown.normals)[0][-100:]) > 0.2


@pytest.mark.parametrize("coupled", [False, True])
def test_the_gradient_over_several_figures_is_that_of_the_cost(coupled):
    origin = compound((20, 0, 0))
    chart, model = Chart(origin), shaken(origin, 0.2)
    precision = ShapePrior.learn([origin]).precision if coupled else np.ones(chart.dimension)

    def system_at(vector):
        system = System(chart, chart.exp(vector))
        for term in orthogonality(1, 0.2), smoothness(origin, 1, 1), mahalanobis(precision, 1e-4):
            term(system)
        return system

    gradient, way = np.zeros(chart.dimension), np.random.default_rng(1).normal(size=chart.dimension)
    for block in system_at(chart.log(model)).normal_equations():
        gradient[block.unknowns] = 2 * block.gradient
    after, before = (system_at(chart.log(model) + h * way).cost for h in (1e-5, -1e-5))
    assert gradient @ way == pytest.approx((after - before) / 2e-5, rel=1e-3)


def test_a_subfigures_own_modes_span_shapes_that_no_case_had():
    def case(stretch, slide):
        return compound((0, 18 + slide, 0)).transformed(np.diag([1 + stretch, 1, 1, 1]))

    shape, unseen = ShapePrior.learn([case(-0.1, -2), case(0.1, 2)]), case(0.1, -2)
    assert norm(shape.along(shape.scores(unseen)).tips - unseen.tips).mean() < 0.3
    assert len(Study.of([case(-0.1, -2), case(0.1, 2)]).shape.variances) == 1


def test_the_guard_of_the_walls_thickens_a_pinched_slab(monkeypatch):
    def thickness(model):
        top, bottom = model.coarse.vertices[model.mesh.coarse.opposites].transpose(1, 0, 2)
        return np.abs(top - bottom)[norm(top[:, :2]) < 6, 2].min()

    model = plain(SLAB, (20, 10, 3))
    middle = np.isin(model.figure.wiring.spoke_atom, [9, 10, 13, 14])[:, None]
    model = MRep.reaching(SLAB, model.hubs, model.tips * np.where(middle, [1, 1, 0.17], 1))
    for other in "_guard_spokes", "_guard_flow", "_guard_facing":
        monkeypatch.setattr(f"mreps.fitting.guards.{other}", lambda *_: None)
    margin = WALLS.margin * np.median(model.spoke_lengths)
    assert thickness(model) < 0.5 * margin
    assert thickness(Optimiser(Chart(model)).descend(model, []).model) == pytest.approx(margin, rel=0.1)


def test_a_cavity_gets_a_figure_that_corresponds_across_the_cases():
    def hollow(x, y, z, lean):
        return ball(x, y, z, (20, 15, 11)) & ~ball(x, y - lean * x, z, (9, 5, 3), (3, 0, 0))

    masks = [mask_where(partial(hollow, lean=lean)) for lean in (-0.15, 0, 0.15)]
    fits = fit_population(masks, most_figures=4)
    assert [str(fit.model.figure).partition(" with ")[2] for fit in fits] == ["1 indentation"] * 3
    assert min(fit.dice for fit in fits) > 0.97 and max(fit.worst_mm for fit in fits) < 2
    assert all(fit.legal and euler(fit.model.surface) == 4 for fit in fits)
    assert np.ptp([fit.model.parts[1].tips[:, ::2] for fit in fits], axis=0).mean() < 1
    again = fit_mask(masks[0], reference=fits[2].model)
    assert again.worst_mm < 2 and norm(again.model.tips - fits[0].model.tips).mean() < 1.5


def test_a_wall_round_a_cavity_is_followed():
    cup = mask_where(lambda x, y, z: (np.abs(norm(np.stack([x, y, z], -1)) - 15) < 3) & (z < 8), (22, 22, 22))
    (fit,) = fit_population([cup], most_figures=4)
    assert fit.model.figure.subfigures[0].indentation and fit.dice > 0.95 and fit.legal


def test_fit_gives_two_pieces_one_file_and_a_plain_organ_one_figure(tmp_path, capsys):
    def labels(*p):
        return ball(*p, (9, 6, 5), (-15, 0, 0)) + ball(*p, (8, 6, 4), (15, 0, 0)) + 2 * ball(*p, (4, 9, 6))

    clinic.save(tmp_path / "a.nrrd", mask_where(lambda *p: labels(*p).astype(np.uint8), (28, 14, 10)))
    words = "fit", tmp_path / "a.nrrd", "--jobs", 1, "--organ", "pair=1"
    code, output, _ = run(capsys, *words, "plain=2", "--out", tmp_path / "fits")
    assert code == 0 and output.count("with 1 protrusion") == 1
    surface = read_surface(tmp_path / "fits" / "a" / "pair.vtp")
    assert surface.volume_mm3 == pytest.approx(4 / 3 * np.pi * (270 + 192), rel=0.04)
    model = read_mrep(tmp_path / "fits" / "a" / "pair.mrep.json")
    moved = model.transformed(affine(shift=np.array([0, 2.0, 0])))
    assert mreps.Warp.between([model], [moved]).points(model.hubs) == pytest.approx(moved.hubs, abs=0.3)
    assert "lean_deg" in (tmp_path / "fits" / "fits.csv").read_text()
    for most, refusal in (1, "two large parts"), (9, "from 1 to 8"):
        code, _, errors = run(capsys, *words, "--most-figures", most, "--out", tmp_path / "other")
        assert code == 2 and refusal in errors


def test_a_large_piece_that_gets_no_figure_counts_against_its_fit():
    def mask(case):
        return mask_where(
            lambda *p: (
                ball(*p, (9 + case / 2, 6, 5), (-13, 0, 0)) | (ball(*p, (6, 6, 5), (13, 0, 0)) & (case == 0))
            )
        )

    odd, *others = fit_population([mask(case) for case in range(4)], most_figures=4)
    assert odd.dice < 0.8 and "left out" in odd.notes[0] and min(fit.dice for fit in others) > 0.97


@pytest.mark.parametrize("radii", [(22, 14, 7), (20, 8, 4)])
def test_an_ellipsoids_atoms_are_medial(radii):
    """Its medial sheet is in z = 0, where the inscribed ball's radius is known in closed form."""
    (a, b, c), turn = radii, Rotation.from_rotvec([0.3, 0.2, 0.1]).as_matrix()
    fit = fit_mask(mask_where(lambda *p: ball(*np.tensordot(turn, p, 1), radii)), figure="slab")
    inner = np.setdiff1d(np.arange(fit.model.figure.atoms), fit.model.figure.wiring.rim)
    x, y, z = turn @ fit.model.hubs[inner].T
    truth = c * np.sqrt(1 - x**2 / (a**2 - c**2) - y**2 / (b**2 - c**2))
    assert np.abs(fit.model.radii[inner] / truth - 1).mean() < 0.03 and np.abs(z).mean() < 0.03 * c
    assert fit.lean_deg < 5 and fit.high_lean_deg < 15


def test_a_cylinders_thickness_is_its_diameter():
    fit = fit_mask(
        mask_where(lambda x, y, z: np.hypot(y - 0.3, np.hypot(z - 0.2, np.maximum(np.abs(x) - 18, 0))) < 5)
    )
    assert fit.model.figure.kind == "tube" and measures(fit.model)["thickness_mm"] == pytest.approx(
        10, rel=0.03
    )
