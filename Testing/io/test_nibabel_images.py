import nibabel as nib
import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support import clinic
from support.clinic import Organ

from mreps.base.errors import InputError
from mreps.io.images.scans import read_scan
from mreps.io.labels.masks import read_masks
from mreps.workflows.resuming import fingerprint

MASK = clinic.ellipsoid(clinic.grid_round(turn=Rotation.from_euler("xz", [20, 35], degrees=True).as_matrix()))
AFFINE = np.diag([-1, -1, 1, 1]) @ MASK.index_to_world


@pytest.mark.parametrize("name", ["a.nii.gz", "a.nii", "a.mgz"])
def test_a_loaded_image_is_what_its_file_is(tmp_path, name):
    nib.save(nib.Nifti1Image(clinic.ct_of(MASK).array.astype(np.int16), AFFINE), tmp_path / name)
    ours, theirs = read_scan(tmp_path / name).image, read_scan(nib.load(tmp_path / name)).image
    assert np.array_equal(ours.array, theirs.array) and theirs.array.dtype.isnative
    assert theirs.index_to_world == pytest.approx(ours.index_to_world, abs=1e-3)


def test_scaling_units_and_channels_are_honoured(tmp_path):
    values = np.stack([MASK.array * 1000.5, MASK.array * -3.25], axis=-1)
    image = nib.Nifti2Image(values, np.diag([0.001, 0.001, 0.001, 1]) @ AFFINE, dtype=np.int16)
    image.header.set_xyzt_units("meter")
    nib.save(image, tmp_path / "a.nii")
    scan = read_scan(nib.load(tmp_path / "a.nii"))
    assert np.stack([one.array for one in scan.channels], axis=-1) == pytest.approx(values, abs=0.02)
    assert scan.grid.index_to_world == pytest.approx(MASK.index_to_world)


def test_labels_lie_where_their_affine_says_and_stay_the_callers_own():
    values = 3 * MASK.array.astype(np.uint8)
    image = nib.as_closest_canonical(nib.Nifti1Image(values, AFFINE))
    found = read_masks(image, [Organ("blob", 3)], like=MASK.grid)["blob"]
    assert clinic.centroid(found) == pytest.approx(clinic.centroid(MASK))
    before = fingerprint(image)
    values[0, 0, 0] = 1
    assert fingerprint(image) != before


@pytest.mark.parametrize(
    ("values", "affine", "cause"),
    [
        (np.zeros((4, 4, 4)), None, "where it lies"),
        (np.zeros((4, 4)), np.eye(4), "two-dimensional"),
        (np.zeros((4, 4, 4), np.complex64), np.eye(4), "complex"),
    ],
)
def test_what_is_no_scan_is_refused(values, affine, cause):
    with pytest.raises(InputError, match=cause):
        read_scan(nib.Nifti1Image(values, affine))
