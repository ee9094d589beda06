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
    mask = fill_contours(contours, GRID, "it", ignore).array
    assert np.array_equal(mask[:, :, 2].ravel(), wanted) and mask.sum() == wanted.sum()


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
