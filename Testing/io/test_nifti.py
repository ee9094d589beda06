"""NIfTI, Analyze and FreeSurfer files, as nibabel writes them."""

import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation
from support import clinic
from support.clinic import Organ, from_sitk

from mreps.base.errors import InputError
from mreps.imaging.transforms import affine
from mreps.imaging.volume import Volume
from mreps.io.files import RAS_TO_LPS
from mreps.io.images.files import read_image_file
from mreps.io.images.scans import read_grid, read_scan
from mreps.io.labels.masks import read_masks
from mreps.workflows.inputs.cases import CaseInputs, find_cases
from mreps.workflows.inputs.loading import load_case

nibabel = pytest.importorskip("nibabel")

TURN = Rotation.from_euler("xy", [30, 20], degrees=True).as_matrix()
MATRIX = affine(TURN * [0.5, -0.75, 2.0], [10, -20, 30])
VALUES = np.arange(-60, 60, dtype=np.int16).reshape(4, 5, 6)
MASK = clinic.ellipsoid(clinic.grid_round(spacing=(4, 4, 4)))
ELSEWHERE = affine(TURN, [200, 0, 0]) @ MASK.index_to_world


def with_forms(path, array, qform=None, sform=None, codes=(1, 1), kind=None):
    image = (kind or nibabel.Nifti1Image)(array.astype(np.int16), None)
    for form, code, put in zip(
        (qform, sform), codes, (image.header.set_qform, image.header.set_sform), strict=True
    ):
        if form is not None:
            put(RAS_TO_LPS @ form, code)
    nibabel.save(image, path)
    return path


@pytest.mark.parametrize(
    ("kind", "name", "given_name"),
    [
        ("Nifti2Image", "a.nii", "a.nii"),
        ("Nifti2Image", "a.nii.gz", "a.nii.gz"),
        ("Nifti1Pair", "a.hdr", "a.hdr"),
        ("Nifti1Pair", "a.hdr", "a.img"),
        ("Nifti1Pair", "a.hdr.gz", "a.img.gz"),
        ("Nifti2Pair", "a.hdr", "a.hdr"),
        ("MGHImage", "a.mgz", "a.mgz"),
        ("MGHImage", "a.mgh", "a.mgh"),
    ],
)
@pytest.mark.parametrize("dtype", [np.int16, np.float32])
def test_each_kind_of_file_is_read_in_its_place(tmp_path, kind, name, given_name, dtype):
    layers, notes = np.stack([VALUES, -VALUES], -1).astype(dtype), []
    nibabel.save(getattr(nibabel, kind)(layers, RAS_TO_LPS @ MATRIX), tmp_path / name)
    scan = read_scan(tmp_path / given_name, series="all", note=notes.append)
    assert np.array_equal(np.stack([channel.array for channel in scan.channels], -1), layers)
    assert np.allclose(scan.grid.index_to_world, MATRIX, atol=1e-4) and not notes
    assert [(case.name, case.image.name) for case in find_cases(tmp_path)] == [("a", name)]


def test_big_endian_nifti_2_and_a_file_that_a_browser_unpacked(tmp_path):
    image = nibabel.Nifti2Image(VALUES, RAS_TO_LPS @ MATRIX, nibabel.Nifti2Header(endianness=">"))
    nibabel.save(image, tmp_path / "a.nii")
    assert np.array_equal(read_scan((tmp_path / "a.nii").rename(tmp_path / "a.nii.gz")).image.array, VALUES)


def test_a_header_without_its_voxels_names_them(tmp_path):
    nibabel.save(nibabel.Nifti1Pair(VALUES, MATRIX), tmp_path / "a.hdr")
    (tmp_path / "a.img").unlink()
    with pytest.raises(InputError, match="a.img does not exist"):
        read_scan(tmp_path / "a.hdr")


def test_analyze_lies_as_in_slicer_with_a_warning_of_its_sides(tmp_path):
    notes = []
    nibabel.save(nibabel.AnalyzeImage(VALUES, np.diag([2, 3, 4, 1])), tmp_path / "a.hdr")
    image = read_scan(tmp_path / "a.hdr", note=notes.append).image
    assert np.array_equal(image.array, VALUES) and np.array_equal(image.index_to_world, np.diag([2, 3, 4, 1]))
    assert "Check the sides" in notes[0]


@given(seed=st.integers(0, 2**32), codes=st.tuples(st.integers(0, 4), st.integers(0, 4)))
def test_forms_without_shear_are_chosen_as_itk_chooses(tmp_path_factory, seed, codes):
    rng, notes = np.random.default_rng(seed), []
    forms = [
        affine(
            Rotation.random(None, rng).as_matrix() * [0.5, 0.75, rng.choice([-2, 2])], rng.normal(0, 50, 3)
        )
        for _ in range(2)
    ]
    path = with_forms(tmp_path_factory.getbasetemp() / "forms.nii", VALUES, *forms, codes)
    found = read_scan(path, note=notes.append).grid.index_to_world
    assert np.allclose(found, from_sitk(sitk.ReadImage(path)).index_to_world, atol=1e-3)
    assert ("qform and the sform" in "".join(notes)) == all(codes)


@pytest.mark.parametrize("codes", [(1, 1), (1, 2), (2, 2)])
def test_a_sheared_sform_counts_for_more_than_the_qform_that_cannot_hold_it(tmp_path, codes):
    sheared = MASK.index_to_world @ affine(np.array([[1, 0, 0], [0, 1, 0.3], [0, 0, 1]]))
    assert np.allclose(
        read_grid(with_forms(tmp_path / "a.nii", MASK.array, sheared, sheared, codes)).index_to_world, sheared
    )


@pytest.mark.parametrize(
    "labels",
    [
        {"sform": ELSEWHERE},
        {"qform": MASK.index_to_world, "sform": MASK.index_to_world},
        {"qform": MASK.index_to_world, "sform": ELSEWHERE},
        {"qform": ELSEWHERE, "sform": MASK.index_to_world, "codes": (1, 2)},
        {"sform": ELSEWHERE @ affine(shift=[2, 3, 1]), "crop": (2, 3, 1)},
    ],
)
@pytest.mark.parametrize("codes", [(1, 1), (1, 2)])
def test_labels_and_channels_lie_on_their_image_whichever_form_they_copied(tmp_path, labels, codes):
    labels = dict(labels)
    box = tuple(slice(start, None) for start in labels.pop("crop", (0, 0, 0)))
    image = with_forms(tmp_path / "ct.nii", 100 * MASK.array, MASK.index_to_world, ELSEWHERE, codes)
    path = with_forms(tmp_path / "labels.nii", MASK.array[box], **labels)
    case = load_case(CaseInputs("a", [image, path], path), [Organ("a")])
    for other in (case.masks["a"], case.scan.channels[1]):
        assert np.array_equal(other.resampled(case.scan.grid, order=0, outside=0).array, MASK.array)
    assert "qform and the sform" in case.notes[0]


def test_labels_on_another_grid_keep_their_own_place(tmp_path):
    image = with_forms(tmp_path / "ct.nii", MASK.array, MASK.index_to_world, ELSEWHERE, (1, 2))
    labels = clinic.ellipsoid(clinic.grid_round(spacing=(3, 3, 3)))
    assert np.array_equal(
        read_masks(labels, [Organ("a")], drawn_on=image)["a"].index_to_world, labels.index_to_world
    )


@pytest.mark.parametrize("decimals", [3, 4, 6])
def test_rounded_cosines_draw_no_note(tmp_path, decimals):
    notes, matrix = [], affine(TURN.round(decimals) * [1, 1, 2])
    for path in (
        clinic.save(tmp_path / "a.nrrd", Volume(VALUES, matrix)),
        with_forms(tmp_path / "a.nii", VALUES, matrix, matrix),
    ):
        assert np.array_equal(read_scan(path, note=notes.append).image.array, VALUES) and not notes


def test_a_slope_is_applied_once(tmp_path):
    image = nibabel.Nifti2Image(VALUES / 7, MATRIX, dtype=np.uint8)
    nibabel.save(image, tmp_path / "a.nii")
    wanted = nibabel.load(tmp_path / "a.nii").get_fdata()
    assert np.allclose(read_image_file(tmp_path / "a.nii").layers[0].array, wanted, atol=1e-5)
