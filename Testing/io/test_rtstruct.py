import numpy as np
import pydicom
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation
from support import clinic
from support.clinic import Organ

from mreps.base.errors import InputError
from mreps.imaging.marks import Contour
from mreps.imaging.sections import enclosed
from mreps.imaging.transforms import affine, apply
from mreps.imaging.volume import Grid
from mreps.io.files import ignore
from mreps.io.labels.choosing import MissingOrgans
from mreps.io.labels.contents import labels_in
from mreps.io.labels.contour_masks import fill_contours
from mreps.io.labels.contours import read_contours
from mreps.io.labels.masks import read_masks
from mreps.workflows.inputs.organs import among, named_organs

GRID = Grid((40, 40, 20), affine(np.diag([1, 1, 3]), [-19.7, -19.6, 0]))
CYLINDER = [clinic.circle(2, -3, z, 10) for z in range(6, 30, 3)]
CYLINDER_MM3 = np.pi * 100 * 24


def mask_of(tmp_path, contours, like=GRID, **options):
    path = clinic.save_structure_set(
        tmp_path / "rs.dcm", {"Other": CYLINDER[:1], "Bladder": contours}, **options
    )
    return read_masks(path, [Organ("bladder", 1)], like=like)["bladder"]


@given(st.integers(0, 2**32), st.integers(1, 3))
def test_any_polygons_are_filled_by_the_even_odd_rule(seed, count):
    rng = np.random.default_rng(seed)
    contours = [Contour(np.c_[rng.uniform(-30, 30, (7, 2)), np.full(7, 6)]) for _ in range(count)]
    wanted = enclosed(contours, clinic.centres(GRID)[:, :, 2].reshape(-1, 3), np.array([0, 0, 1.0]))
    mask = fill_contours(contours, GRID, "it", ignore, even_odd=True).array
    on_a_path = mask[:, :, 2].ravel() & ~wanted
    assert mask[:, :, 2].ravel()[wanted].all() and on_a_path.sum() <= 5 and mask.sum() == mask[:, :, 2].sum()


@pytest.mark.parametrize("degrees", [(0, 0), (90, 0), (25, 40)])
@pytest.mark.parametrize("like", [None, Grid((100, 100, 100), affine(shift=[-50.2, -50.3, -50.4]))])
def test_contours_in_any_planes_reach_half_a_step_past_the_last(tmp_path, degrees, like):
    turn = affine(Rotation.from_euler("xz", degrees, degrees=True).as_matrix())
    mask = mask_of(tmp_path, [apply(turn, points) for points in CYLINDER], like)
    assert mask.array.sum() * mask.grid.voxel_mm3 == pytest.approx(CYLINDER_MM3, rel=0.02)
    assert np.allclose(clinic.centroid(mask), apply(turn, np.array([2, -3, 16.5])), atol=0.45)


def test_parts_far_apart_are_not_joined(tmp_path):
    mask = mask_of(tmp_path, [clinic.circle(0, 0, z, 5) for z in (3, 6, 9, 30, 33)])
    assert np.flatnonzero(mask.array.any(axis=(0, 1))).tolist() == [1, 2, 3, 10, 11]


def test_the_standards_xor_contours_are_closed(tmp_path):
    assert np.array_equal(
        mask_of(tmp_path, CYLINDER, kind="CLOSEDPLANAR_XOR").array, mask_of(tmp_path, CYLINDER).array
    )


def test_contours_of_another_scan_are_refused(tmp_path):
    with pytest.raises(InputError, match="z 506 to 527 mm.*do not overlap"):
        mask_of(tmp_path, [points + [0, 0, 500] for points in CYLINDER])


def test_crossing_planes_are_contours_but_no_mask(tmp_path):
    crossed = [CYLINDER[0], CYLINDER[0][:, [0, 2, 1]]]
    with pytest.raises(InputError, match="not parallel"):
        mask_of(tmp_path, crossed)
    assert len(read_contours(tmp_path, [Organ("bladder")])["bladder"]) == 2


def test_a_miss_lists_the_rois(tmp_path):
    path = clinic.save_structure_set(
        tmp_path / "rs.dcm", {"Vescica": CYLINDER, "Rectum": [], "前列腺": CYLINDER}
    )
    with pytest.raises(MissingOrgans, match=r"Vescica, Rectum, 前列腺 \(rectum has no contours\)"):
        read_masks(path, [Organ("bladder"), Organ("rectum")])
    assert list(read_masks(path, [Organ("bladder", "VESCICA")])) == ["bladder"]
    assert labels_in(path) == ("Vescica", "前列腺")


def test_an_image_is_no_structure_set(tmp_path):
    file = clinic.save_series(tmp_path, clinic.ct_of(clinic.ellipsoid(clinic.grid_round(reach=4))))[0]
    with pytest.raises(InputError, match="modality CT"):
        read_masks(file, [Organ("bladder")])


@pytest.mark.parametrize(
    "syntax", [pydicom.uid.ExplicitVRBigEndian, pydicom.uid.DeflatedExplicitVRLittleEndian]
)
def test_rare_encodings_read_the_same(tmp_path, syntax):
    wanted = mask_of(tmp_path, CYLINDER)
    dataset = pydicom.Dataset.from_json(pydicom.dcmread(tmp_path / "rs.dcm").to_json())
    path = clinic.save_dicom(tmp_path / "other.dcm", dataset, syntax)
    assert np.array_equal(read_masks(path, [Organ("bladder")], like=GRID)["bladder"].array, wanted.array)


UNIT = Grid((24, 24, 5), affine(np.diag([1.0, 1, 2])))


def box(low, high, z=4.0):
    (x0, y0), (x1, y1) = np.broadcast_to(low, 2), np.broadcast_to(high, 2)
    return np.array([[x0, y0, z], [x1, y0, z], [x1, y1, z], [x0, y1, z]], float)


def filled(tmp_path, contours, like=UNIT, **options):
    """Return the middle slice of the mask, and the notes."""
    path, notes = clinic.save_structure_set(tmp_path / "rs.dcm", {"a": contours}, **options), []
    return read_masks(path, [Organ("a")], like=like, note=notes.append)["a"].array[:, :, 2], " ".join(notes)


@pytest.mark.parametrize("degrees", [0, 17])
def test_points_on_the_path_are_inside_even_once_rounded(tmp_path, degrees):
    matrix = affine(Rotation.from_euler("z", degrees, degrees=True).as_matrix() * [0.7, 0.7, 2], [3, 4, 0])
    spur = np.insert(box(5, 14, 2), 2, [[14, 9, 2], [18, 13, 2], [14, 9, 2]], axis=0)
    contours = [apply(matrix, points).round(2) for points in (spur, box(7, 10, 2))]
    wanted = np.zeros((24, 24), bool)
    wanted[5:15, 5:15], wanted[8:10, 8:10], wanted[range(14, 19), range(9, 14)] = True, False, True
    mask, notes = filled(tmp_path, contours, Grid(UNIT.shape, matrix))
    assert np.array_equal(mask, wanted) and not notes


SQUARE, HOLE = box(4.5, 14.5), box(7.5, 10.5)
RING = clinic.circle(10, 10, 4, 6.3)


@pytest.mark.filterwarnings("ignore:.*VR CS")
@pytest.mark.parametrize(
    ("contours", "pixels", "said"),
    [
        ([("INTERPOLATED_PLANAR", SQUARE)], 100, "INTERPOLATED_PLANAR, read as closed"),
        ([("closed_planar", SQUARE)], 100, ""),
        ([("", SQUARE)], 100, "unstated"),
        ([("OPEN_PLANAR", np.r_[SQUARE, SQUARE[:1]])], 100, "whose ends meet"),
        ([("OPEN_PLANAR", SQUARE[:3]), ("OPEN_PLANAR", SQUARE[[0, 3, 2]])], 100, "whose ends meet"),
        ([("OPEN_NONPLANAR", RING)], 121, "whose ends meet"),
        ([SQUARE, ("OPEN_PLANAR", box(16, 22))], 100, "1 open contour or points, left out"),
        ([SQUARE, box(20, 22)[:1], box(20, 22)[:2]], 100, "2 contours of too few points"),
        ([SQUARE, np.roll(SQUARE[::-1], 1, axis=0)], 100, "given again"),
        ([SQUARE, HOLE, HOLE], 91, "given again"),
        ([SQUARE, SQUARE + [0.02, -0.03, 0.05]], 100, "united"),
        ([SQUARE, box(9.5, 19.5)], 175, "united"),
        ([box((0.5, 8.5), (20.5, 10.5)), box((8.5, 0.5), (10.5, 20.5))], 76, "united"),
        ([box(5, (10, 14)), box((10, 5), 14)], 100, ""),
        ([SQUARE, HOLE, box(8.5, 9.5)], 92, ""),
        ([SQUARE, HOLE, box(9.5, 12.5)], 83, "united"),
        ([("CLOSEDPLANAR_XOR", SQUARE), ("CLOSEDPLANAR_XOR", box(9.5, 19.5))], 150, ""),
        ([SQUARE, *(SQUARE + [0, 0, z] for z in (2, 4, 6, 8))], 100, "lacks 2 planes"),
    ],
)
def test_no_contour_is_dropped_or_cancelled_in_silence(tmp_path, contours, pixels, said):
    mask, notes = filled(tmp_path, contours)
    assert mask.sum() == pixels and said in notes and bool(said) == bool(notes)


def test_as_contours_those_that_overlap_become_one(tmp_path):
    path = clinic.save_structure_set(tmp_path / "rs.dcm", {"a": [SQUARE, box(9.5, 19.5), box(1, 3, 6)]})
    contours = read_contours(path, [Organ("a")])["a"]
    assert len(contours) == 2 and np.allclose(contours[0].points[:, 2], 4)
    assert enclosed(contours[:1], clinic.centres(UNIT)[:, :, 2].reshape(-1, 3), np.eye(3)[2]).sum() == 175


def test_an_roi_in_several_items_and_items_of_no_roi_are_read(tmp_path):
    rois = {"a": [SQUARE], "b": [box(16.5, 20.5)], "c": [HOLE]}
    dataset = pydicom.dcmread(clinic.save_structure_set(tmp_path / "rs.dcm", rois))
    dataset.ROIContourSequence[1].ReferencedROINumber = 10
    del dataset.StructureSetROISequence[1:]
    path = clinic.save_dicom(tmp_path / "rs.dcm", dataset)
    assert labels_in(path) == ("a", "ROI 8")
    assert read_masks(path, [Organ("a")], like=UNIT)["a"].array.sum() == 116


@pytest.mark.parametrize("step", [0.02, 0.15, 0.25])
@pytest.mark.parametrize("on_its_image", [True, False])
def test_closely_spaced_planes_stay_apart(tmp_path, step, on_its_image):
    like = Grid((40, 40, 40), affine(np.eye(3) * step, [-19.7 * step] * 2 + [0])) if on_its_image else None
    cone = [clinic.circle(0, 0, k * step, (5 + k / 2) * step) for k in range(2, 22)]
    mask = mask_of(tmp_path, cone, like)
    volume = sum(np.pi * (5 + k / 2) ** 2 for k in range(2, 22)) * step**3
    assert mask.array.sum() * mask.grid.voxel_mm3 == pytest.approx(volume, rel=0.015)


def test_heights_that_differ_by_rounding_are_one_plane(tmp_path):
    contours = [part + [0, 0, z] for z in (-2, 0, 2) for part in (SQUARE, HOLE + [0, 0, 0.1])]
    assert filled(tmp_path, contours)[0].sum() == 91


def test_rois_are_chosen_by_a_number_that_the_user_states(tmp_path):
    path = clinic.save_structure_set(tmp_path / "rs.dcm", {"Lesion": [SQUARE], "x": [HOLE], "BODY": [RING]})
    clinic.rewrite([path], lambda dataset: setattr(dataset.StructureSetROISequence[1], "ROIName", "Lesion"))

    def pixels(text, remembered=False):
        organs = among(named_organs(text), ()) if remembered else named_organs(text)
        return read_masks(path, organs, like=UNIT)[organs[0].name].array.sum()

    found = [pixels(text) for text in ("target=10", "target=9", "lesion=9", "body=#9", "both=9,8", "body=9")]
    assert found == [100, 9, 9, 9, 121, 121]
    with pytest.raises(InputError, match=r"'Lesion' \(number 10\), 'Lesion' \(number 9\).*lesion=10"):
        pixels("lesion")
    for text, remembered in ("target=10", True), ("target=9,10", True), ("bladder=8", False):
        with pytest.raises(MissingOrgans):
            pixels(text, remembered)


@pytest.mark.parametrize(
    ("rois", "pixels"),
    [
        ({"a": [SQUARE], "b": [HOLE]}, 100),
        ({"a": [SQUARE, HOLE], "b": [box((14.5, 4.5), (19.5, 14.5))]}, 141),
        ({"a": [SQUARE, box((14.5, 4.5), (19.5, 14.5))], "b": []}, 150),
    ],
)
def test_parts_of_one_organ_have_no_boundary_between_them(tmp_path, rois, pixels):
    path, organs = clinic.save_structure_set(tmp_path / "rs.dcm", rois), named_organs("whole=a,b")
    contours = read_contours(path, organs)["whole"]
    inside = enclosed(contours, clinic.centres(UNIT)[:, :, 2].reshape(-1, 3), np.eye(3)[2])
    assert inside.sum() == read_masks(path, organs, like=UNIT)["whole"].array.sum() == pixels
    assert len(contours) == 1 + (pixels == 141)
