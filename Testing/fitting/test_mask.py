from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation
from support.shapes import ball, bumpy, mask_where, plain

from mreps.base.arrays import norm
from mreps.fitting.mask import fit_mask
from mreps.fitting.seed import choose_figure
from mreps.fitting.spine import Spine
from mreps.imaging.boundary import Boundary
from mreps.imaging.marks import Landmarks
from mreps.imaging.transforms import affine, apply
from mreps.imaging.volume import Volume
from mreps.medial.figure import Figure
from mreps.medial.legality import is_legal
from mreps.phantoms.ellipsoids import Ellipsoid
from mreps.phantoms.subtle import curved_sheet


@pytest.fixture(scope="module")
def reference():
    return fit_mask(bumpy()).model


def arc(x, y, z):
    return ((np.hypot(x, y + 20) - 30) ** 2 + z**2 < 12) & (y > -14)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    st.sampled_from([("slab", 8, 7), ("slab", 14, 4), ("tube", 8, 10), ("tube", 22, 10)]),
    st.lists(st.floats(0.2, 200), min_size=3, max_size=3),
)
def test_every_seed_is_legal(grid, half_axes):
    assert is_legal(plain(Figure(*grid), sorted(half_axes)[::-1]))


def test_the_spine_follows_an_arc():
    spine = Spine.of(Boundary.of_mask(mask_where(arc, (36, 18, 6))))
    assert spine.length == pytest.approx(60 * np.arccos(0.2), rel=0.05)
    assert norm(spine.centres[2:-2] + [0, 20, 0]) == pytest.approx(30, abs=0.3)
    assert spine.half_axes == pytest.approx(12**0.5, rel=0.15)


@pytest.mark.parametrize(
    ("radii", "kind"),
    [((24, 4, 4), "tube"), ((24, 9, 3), "slab"), ((12, 11, 10), "slab"), ((24, 2.6, 1.7), "tube")],
)
def test_long_round_shapes_become_tubes(radii, kind):
    spines = [Spine.of(Boundary.of_mask(mask_where(lambda *p: ball(*p, radii), spacing=0.7)))]
    assert choose_figure(spines, "auto").kind == kind
    assert [choose_figure(spines, choice).kind for choice in ("slab", "tube")] == ["slab", "tube"]


def test_a_bent_twisted_ellipsoid_is_fitted_within_the_papers_error():
    phantom = Ellipsoid(60, -60, 0.3)
    fit = fit_mask(phantom.mask())
    errors = phantom.distance(fit.model.surface.vertices)
    assert np.sqrt(np.mean(errors**2)) < 0.054 and np.abs(errors).max() < 0.193
    assert fit.legal and fit.dice > 0.99 and fit.rms_mm < 0.054 and not fit.cut and not fit.notes


@pytest.mark.parametrize(
    ("mask", "kind", "least"),
    [(curved_sheet, "slab", 0.95), (lambda: mask_where(arc, (36, 18, 6)), "tube", 0.95)],
)
def test_thin_organs_are_fitted(mask, kind, least):
    fit = fit_mask(mask())
    assert fit.model.figure.kind == kind and fit.legal and fit.dice > least


@pytest.mark.parametrize(
    "inside",
    [
        lambda x, y, z: (abs(x - 0.5) < 1) & (abs(y - 0.5) < 1) & (abs(z - 0.5) < 1),
        lambda x, y, z: (abs(x) < 9) & (y == 0) & (z == 0),
        lambda x, y, z: ((abs(x) < 3) | (abs(y) < 3)) & (abs(z) < 3) & (x**2 + y**2 < 200),
        lambda *p: ball(*p, (12, 12, 12)) & ~ball(*p, (10, 10, 10)) & (p[2] < 4),
    ],
    ids=["cube of eight voxels", "line", "cross", "cup"],
)
def test_shapes_that_no_single_figure_suits_still_leave_legal_with_their_true_dice(inside):
    mask = mask_where(inside)
    fit = fit_mask(mask)
    filled = fit.model.surface.fill(mask.grid).array
    assert is_legal(fit.model)
    assert fit.dice == pytest.approx(
        2 * np.sum(filled & mask.array) / (filled.sum() + mask.array.sum()), abs=0.03
    )


def test_the_order_of_the_voxels_does_not_matter(reference):
    mask = bumpy(22)
    swap = np.array([[0, 0, -1, mask.array.shape[0] - 1], [1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 0, 1]])
    other = Volume(mask.array[::-1].transpose(1, 2, 0), mask.index_to_world @ swap)
    first, second = (fit_mask(each, reference=reference).model for each in (mask, other))
    assert norm(first.tips - second.tips).mean() < 0.3


@pytest.mark.parametrize("turn", [(180, 0, 0), (0, 0, 180), (70, -100, 40)])
def test_atoms_follow_an_organ_in_any_pose(reference, turn):
    motion = affine(1.5 * Rotation.from_rotvec(turn, degrees=True).as_matrix(), np.array([40, -25, 10]))
    fit = fit_mask(bumpy().transformed(motion), reference=reference)
    assert norm(fit.model.tips - apply(motion, reference.tips)).mean() < 1


def test_a_landmark_draws_a_spoke_end_and_one_on_another_organ_does_not(reference):
    point = np.array([-10, 0, 8 * 0.75**0.5])
    marks = Landmarks(("top", "bone"), np.array([point, [-10, 0, -14]]), np.full(2, 0.2))
    fit = fit_mask(bumpy(), reference=reference, landmarks=marks)
    assert norm(fit.model.tips - point).min() < 0.1 < norm(reference.tips - point).min()
    assert fit.dice > 0.98 and not fit.notes


def test_landmarks_decide_between_poses_that_fit_alike_and_bad_ones_are_named():
    mask = mask_where(ball)
    reference = fit_mask(mask).model
    spokes = [(reference.tips @ way).argmax() for way in ([1, 0, 0], [-1, 0, 0], [0, 1, 0], [0, 0, 1])]
    ties = dict(zip("abcd", spokes, strict=True))
    marks = Landmarks(tuple("ABCD"), reference.tips[spokes] * [-1, -1, 1], np.ones(4))

    def fitted(marks):
        return fit_mask(mask, reference=reference, landmarks=marks, ties=ties)

    fit = fitted(marks)
    assert norm(fit.model.tips - reference.tips * [-1, -1, 1]).mean() < 0.5 and not fit.notes
    fit = fitted(Landmarks(marks.names[:2], marks.points[:2], np.ones(2)))
    assert norm(fit.model.tips[spokes[:2]] - marks.points[:2]).max() < 1 and fit.dice > 0.98
    assert fit.notes == ("Fitted without the missing landmarks c, d.",)
    fit = fitted(replace(marks, points=marks.points * [1, 1, -1]))
    assert "mirror" in fit.notes[0] and fit.dice > 0.98
    fit = fitted(replace(marks, points=marks.points * [[1], [1], [1], [3]], tolerances_mm=np.full(4, 3)))
    assert (
        fit.notes[0].startswith("The landmark d is 1")
        and "off the organ" in fit.notes[0]
        and fit.worst_mm < 1
    )
