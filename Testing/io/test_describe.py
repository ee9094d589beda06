import numpy as np
import pydicom
import pytest
from support import clinic

from mreps.base.errors import InputError
from mreps.io.describe import describe
from mreps.io.images.scans import read_scan
from mreps.io.meshes import write_lines
from mreps.io.stored.results import write_fits

MASK = clinic.ellipsoid()


def test_a_dicom_folder_lists_series_and_rois_and_no_patient(tmp_path):
    files = clinic.save_series(tmp_path, clinic.ct_of(MASK), SeriesDescription="Pelvis")
    clinic.save_series(tmp_path, clinic.ct_of(MASK), SeriesNumber=3)
    rings = [clinic.circle(0, 0, z, radius) for z in (0, 2) for radius in (5, 9)]
    clinic.save_structure_set(tmp_path / "rs.dcm", {"Ring": rings, "Nothing": []}, files[0])
    text = describe(tmp_path)
    for wanted in ("43 x 43 x 32 voxels of 1.5 x 1.5 x 2 mm", 'of series 2 "Pelvis"', "--series NUMBER"):
        assert wanted in text
    assert "Ring: 4 contours on 2 planes\n    Nothing: empty" in text
    assert "Müller" not in text and clinic.PATIENT_ID not in text
    assert "2 ROIs" in describe(tmp_path / "rs.dcm") and "Pelvis" in describe(files[0])


def test_each_kind_of_file_says_what_it_holds(tmp_path):
    voxels = f"{MASK.array.sum():,} voxels"
    write_fits(tmp_path / "fit", {"organ": clinic.ellipsoid_fit()})
    (tmp_path / "a.csv").write_text("image,labels\nct.nii,gone.nii\n")
    wanted = {
        clinic.save(tmp_path / "ct.nii", clinic.ct_of(MASK)): "values from -100 to 100",
        clinic.save(tmp_path / "a.nii", MASK): f"value 1: {voxels}",
        clinic.save_layers(tmp_path / "a.seg.nrrd", MASK.grid, [MASK.array], [("<b>", 0, 1)]): "<b>: layer 0",
        clinic.save_markups(tmp_path / "a.mrk.json", clinic.markup([[0, 0, 0]])): "Fiducial, 1 point: F-1",
        tmp_path / "fit/organ.vtp": "closed surface",
        tmp_path / "fit/organ.spokes.vtp": "spokes of",
        tmp_path / "fit/organ.mrep.json": "mL, legal",
        tmp_path / "fit/fits.mresult": "Dice 0.9",
        tmp_path / "fit": "Dice 0.9",
        tmp_path / "a.csv": "gone.nii (missing)",
        tmp_path: "fit: result",
    }
    for path, text in wanted.items():
        assert text in describe(path)


def test_a_prior_lists_its_organs_and_says_that_it_holds_images(phantom_prior_file):
    text = describe(phantom_prior_file)
    for wanted in (
        "one patient's prior, from 4 cases",
        "modality CT",
        "prostate (label 2)",
        "holds image data",
    ):
        assert wanted in text


def test_a_foreign_file_is_refused(tmp_path):
    (tmp_path / "a.txt").write_text("hello")
    with pytest.raises(InputError, match="no kind that mreps reads"):
        describe(tmp_path / "a.txt")


def test_a_scan_of_bytes_is_no_label_map_and_a_parcellation_is_one(tmp_path):
    rng = np.random.default_rng(0)
    t1 = MASK.with_array((MASK.array * rng.normal(110, 3, MASK.array.shape)).astype(np.uint8))
    parcels = MASK.with_array(
        (MASK.array * (1 + (np.indices(MASK.array.shape).T // 6 @ [1, 8, 64]).T)).astype("i2")
    )
    assert "image, 1 channel" in describe(clinic.save(tmp_path / "t1.nii", t1))
    assert "label map, " in describe(clinic.save(tmp_path / "parcels.nii", parcels))


def test_a_sound_file_of_no_use_is_given_its_true_cause(tmp_path):
    write_lines(tmp_path / "contours.vtp", np.zeros((2, 3)), np.ones((2, 3)))
    frames, small = np.ones((2, 4, 4), np.uint16), clinic.ct_of(clinic.ellipsoid(clinic.grid_round(reach=3)))
    unplaced = clinic.save_enhanced(tmp_path / "mr/mr.dcm", frames, [], PerFrameFunctionalGroupsSequence=[])
    plan = clinic.item(SOPClassUID=pydicom.uid.RTPlanStorage, SOPInstanceUID="1.2", Modality="RTPLAN")
    causes = {
        tmp_path / "contours.vtp": "planar contours",
        unplaced: "does not say where its slices lie",
        clinic.save_dicom(tmp_path / "plan/rp.dcm", plan): "RTPLAN, with no picture",
        clinic.save_series(tmp_path / "scout", small, ImageType=["A", "B", "LOCALIZER"])[0]: "localiser",
        clinic.save_series(tmp_path / "epi", small, ImageType=["A", "B", "MOSAIC"])[0]: "mosaic",
        clinic.save_series(tmp_path / "rgb", small, SamplesPerPixel=3)[0]: "colour",
        clinic.save_series(tmp_path / "one", small, np.zeros((1, 3)))[0]: "lone slice",
    }
    for path, cause in causes.items():
        with pytest.raises(InputError, match=cause) as refusal:
            describe(path)
        assert "damaged" not in str(refusal.value)
        if path.suffix != ".vtp":
            assert cause in describe(path.parent)
            with pytest.raises(InputError, match=cause):
                read_scan(path.parent)
