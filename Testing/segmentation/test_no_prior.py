import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial.transform import Rotation
from support.drawn import GRID, POINTS, circle, noisy, scan_of
from support.results import is_sound

from mreps.base.errors import InputError
from mreps.imaging.marks import Contour
from mreps.imaging.measures import compare_masks, vertex_errors
from mreps.imaging.sections import outlines, three_contours
from mreps.imaging.transforms import affine
from mreps.imaging.volume import Scan, Volume
from mreps.medial.legality import is_legal
from mreps.segmentation.options import Options
from mreps.segmentation.segment import segment_scan

X, Y, Z = np.moveaxis(POINTS, -1, 0)
EGG = Volume((X / 18) ** 2 + (Y / 13) ** 2 + (Z / 26) ** 2 < 1, GRID.index_to_world)
BULGED = EGG.with_array(EGG.array | ((X - 9) ** 2 + (Y - 3) ** 2 + (1.3 * (Z - 11)) ** 2 < 12**2))
BLANK = Scan((Volume(np.zeros(GRID.shape), GRID.index_to_world),))


def completed(scan, contours, **options):
    return segment_scan(scan, None, contours={"organ": contours}, options=Options(**options)).organs["organ"]


def dice(organ, truth):
    return compare_masks(organ.surface.fill(truth.grid), truth).dice


def misses(organ, contours):
    return np.abs(organ.surface.heights(np.concatenate([contour.points for contour in contours]))[0])


@pytest.fixture(scope="module")
def drawn():
    return three_contours(BULGED, axial=True)


@pytest.fixture(scope="module")
def seen(drawn):
    return completed(scan_of(BULGED.array), drawn)


@pytest.fixture(scope="module")
def unseen(drawn):
    return completed(BLANK, drawn)


def test_the_result_is_a_legal_m_rep_through_the_contours(seen, drawn):
    assert is_sound(seen)
    assert misses(seen, drawn).max() < GRID.spacing[0] / 2
    assert (seen.contours, seen.notes) == (drawn, ())
    assert (seen.start, list(seen.stages)) == ("contours", ["start", "object", "atom"])


def test_the_image_shows_what_lies_between_the_contours(seen, unseen):
    assert dice(seen, BULGED) > max(0.96, dice(unseen, BULGED) + 0.01)


def test_the_boundary_dips_into_a_cleft_between_the_contours():
    cleft = (X > 8) & (np.hypot(Y, Z - 10.5) < 5)
    kidney = EGG.with_array(EGG.array & ~cleft)
    found = completed(scan_of(kidney.array), three_contours(kidney, axial=True)).surface.fill(GRID)
    assert found.array[EGG.array & cleft].mean() < 0.75  # the edges alone leave nearly all of it filled


def test_doubt_is_low_on_contours_and_edges_and_high_where_nothing_is_seen(seen, unseen, drawn):
    on = unseen.surface.tree.query(np.concatenate([contour.points for contour in drawn]))[1]
    assert unseen.doubt[on].mean() < 0.5 * unseen.doubt.mean()
    assert seen.doubt.mean() < unseen.doubt.mean()
    assert unseen.flagged[vertex_errors(unseen.surface, BULGED) > 2].mean() > 0.7


def test_it_is_repeatable_whatever_the_order_of_the_contours(seen, drawn):
    assert np.array_equal(completed(scan_of(BULGED.array), drawn).surface.vertices, seen.surface.vertices)
    assert dice(completed(scan_of(BULGED.array), drawn[::-1]), seen.surface.fill(GRID)) > 0.985


@pytest.mark.parametrize("at", [(0, 0.5, 1), (0.2, 0.5, 0.8), (0.3, 0.7)])
def test_the_image_decides_where_the_organ_ends(at):
    organ = completed(scan_of(EGG.array), three_contours(EGG, axial=True, at=at))
    heights = organ.surface.vertices[:, 2]
    assert [heights.min(), heights.max()] == pytest.approx([-26, 26], abs=2 * GRID.spacing[2])


def test_without_the_image_the_same_ends_fall_short():
    organ = completed(BLANK, three_contours(EGG, axial=True, at=(0.2, 0.5, 0.8)))
    assert np.abs(organ.surface.vertices[:, 2]).max() < 21


@pytest.mark.parametrize(
    "slices", [[(0, 32), (2, 32)], [(0, 32), (1, 32), (2, 32)], [(2, 20), (2, 44), (1, 32)]]
)
def test_contours_may_lie_in_any_planes(slices):
    contours = [contour for axis, at in slices for contour in outlines(EGG, axis, at)]
    assert dice(completed(scan_of(EGG.array), contours), EGG) > 0.96


def test_contours_in_other_planes_improve_it(drawn, unseen):
    more = [*drawn, *outlines(BULGED, 1, 35), *outlines(BULGED, 0, 40)]
    assert dice(completed(BLANK, more), BULGED) > dice(unseen, BULGED) + 0.01


def test_a_contour_on_every_slice_gives_that_organ():
    contours = three_contours(BULGED, axial=True, at=np.linspace(0, 1, 80))
    assert dice(completed(BLANK, contours), BULGED) > 0.98


def test_pose_and_grey_scale_do_not_matter(seen, drawn):
    matrix = affine(-Rotation.from_rotvec([0.5, -0.3, 0.9]).as_matrix(), np.array([100, -50, 30]))
    image = scan_of(BULGED.array).image
    scan = Scan((image.with_array(-1000 - 0.01 * image.array),)).transformed(matrix)
    organ = completed(scan, [contour.transformed(matrix) for contour in drawn])
    assert dice(organ, seen.surface.fill(GRID).transformed(matrix)) > 0.98


def test_an_organ_seen_only_in_the_second_channel(drawn):
    assert dice(completed(Scan((noisy(0, seed=1), scan_of(BULGED.array).image)), drawn), BULGED) > 0.96


def test_three_discs_each_12_mm_aside_give_one_organ():
    discs = [circle([12 * step, 0, 15 * step], 5) for step in (-1, 0, 1)]
    organ = completed(BLANK, discs)
    assert ndimage.label(organ.surface.fill(GRID).array)[1] == 1
    assert misses(organ, discs).max() < GRID.spacing[0] / 2
    assert (organ.surface.heights(np.array([[-6, 0, -7.5], [6, 0, 7.5]]))[0] < -2).all()


def test_coarse_tilted_and_open_curves_are_followed():
    contours = [
        circle([0, 0, -15], 9, (0.3, 0, 1), count=6),
        circle([3, 0, 0], 11, count=6),
        circle([0, 0, 15], 9, (-0.3, 0, 1), count=6),
        Contour([[-3, 0, 25], [0, 0, 26], [3, 0, 25]], closed=False),
    ]
    assert misses(completed(BLANK, contours), contours).max() < 1


def test_rings_give_a_solid_and_a_note():
    organ = completed(BLANK, [circle([0, 0, z], radius) for z in (-12, 0, 12) for radius in (12, 7)])
    assert organ.surface.heights(np.zeros((1, 3)))[0] < -10
    assert "holes" in organ.notes[0]


def test_a_stray_dab_is_left_out_with_a_note():
    meant = [circle([-20, 0, z], 10) for z in (-12, 0, 12)]
    organ = completed(BLANK, [*meant, circle([30, 0, 0], 1)])
    assert is_sound(organ) and organ.contours == tuple(meant)
    assert organ.notes == ("A stray contour at LPS (30, 0, 0) mm was left out.",)


def test_a_contour_that_cannot_be_followed_is_noted():
    organ = completed(BLANK, [*(circle([-20, 0, z], 10) for z in (-12, 0, 12)), circle([14, 0, 0], 3)])
    assert is_legal(organ.model)
    assert misses(organ, organ.contours).max() > 2
    assert "misses" in organ.notes[0]


def test_organs_that_are_drawn_into_each_other_keep_their_overlap():
    contours = {
        name: [circle([x, 0, z], radius) for z, radius in ((-10, 9), (0, 13), (10, 9))]
        for name, x in (("bladder", -7), ("target", 7))
    }
    result = segment_scan(BLANK, None, contours=contours)
    assert result.may_overlap("bladder", "target")
    assert all(mask.sample(np.zeros((1, 3))) == 1 for mask in result.masks(GRID).values())


def test_an_organ_that_runs_off_the_image_is_cut():
    box = (slice(0, 65), slice(0, 65), slice(0, 42))
    truth, scan = EGG.cropped(box), Scan((scan_of(EGG.array).image.cropped(box),))
    organ = completed(scan, three_contours(truth, axial=True))
    assert organ.cut
    assert dice(organ, truth) > 0.96


def test_the_start_is_the_contours_alone(drawn, unseen):
    organ = completed(scan_of(BULGED.array), drawn, until="start")
    assert list(organ.stages) == ["start"]
    assert np.abs(organ.surface.heights(organ.model.tips)[0]).max() < 0.3
    assert dice(organ, unseen.surface.fill(GRID)) > 0.97


def test_contours_that_say_nothing_are_refused():
    edge = GRID.corners[:, 0].max()
    frames = [
        Contour([[-edge, -edge, z], [edge, -edge, z], [edge, edge, z], [-edge, edge, z]]) for z in (0, 9)
    ]
    with pytest.raises(InputError, match="only the image's edge"):
        completed(BLANK, frames)
    wide = BLANK.transformed(affine(5 * np.eye(3)))
    with pytest.raises(InputError, match="too small"):
        completed(wide, [circle(np.full(3, at), 2) for at in (-190, 190)])
