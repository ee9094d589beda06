import shutil
import sys

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from scipy.spatial.transform import Rotation
from support import clinic
from support.clinic import from_sitk

from mreps.base.errors import InputError
from mreps.imaging.transforms import affine
from mreps.imaging.volume import Volume
from mreps.io.dicom.choosing import find_series
from mreps.io.dicom.survey import survey
from mreps.io.images.scans import read_scan

TURN = Rotation.from_euler("xz", [20, 35], degrees=True).as_matrix()
VALUES = np.random.default_rng(0).integers(-1000, 2000, (12, 10, 6)).astype(np.int16)
CT = Volume(VALUES, affine(TURN * [0.8, 1.1, 3.0], [10, -20, 30]))


def assert_is_the_ct(scan):
    assert np.array_equal(scan.image.array, VALUES) and np.allclose(
        scan.grid.index_to_world, CT.index_to_world, atol=1e-5
    )


def test_a_series_is_found_among_other_files_and_read_as_gdcm_reads_it(tmp_path):
    files = clinic.save_series(tmp_path / "ct", CT)
    theirs = from_sitk(sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(tmp_path / "ct"))))
    shutil.copy(files[2], tmp_path / "ct" / "copy of a slice.dcm")
    (tmp_path / "ct" / "notes.txt").write_text("scanned on Monday")
    (tmp_path / "ct" / "empty").touch()
    clinic.save_structure_set(tmp_path / "ct" / "rs.dcm", {}, files[0])
    clinic.save_series(tmp_path / "ct", CT, SeriesNumber=1, ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"])
    clinic.save_series(tmp_path / "ct", CT, SeriesNumber=9, Modality="RTDOSE")
    for source in (tmp_path, tmp_path / "ct", files[3], find_series(files)):
        scan = read_scan(source)
        assert_is_the_ct(scan)
    assert scan.modality == "ct" and scan.image.array.dtype == np.int16
    assert np.array_equal(theirs.array, VALUES) and np.allclose(
        theirs.index_to_world, scan.grid.index_to_world, atol=1e-5
    )


def test_several_series_are_listed_with_how_to_choose(tmp_path):
    files = clinic.save_series(tmp_path, CT, SeriesDescription="Pelvis")
    clinic.save_series(tmp_path, CT.with_array(VALUES // 2), SeriesNumber=5, Modality="MR")
    with pytest.raises(InputError, match=r'2 "Pelvis" \(CT, 6 slices\), 5 \(MR, 6 slices\).*--series'):
        read_scan(tmp_path)
    for choice in ("2", "pelvis", pydicom.dcmread(files[0]).SeriesInstanceUID):
        assert_is_the_ct(read_scan(tmp_path, series=choice))
    assert_is_the_ct(read_scan(files[0]))
    with pytest.raises(InputError, match="no series '7'.*Pelvis"):
        read_scan(tmp_path, series="7")


def test_series_of_one_number_are_told_apart_by_a_slice(tmp_path):
    for day in "ab":
        clinic.save_series(tmp_path / day, CT)
    with pytest.raises(InputError, match="Give one slice"):
        read_scan(tmp_path)


def test_each_slice_has_its_own_rescale(tmp_path):
    files = clinic.save_series(tmp_path, CT)
    clinic.rewrite(
        files[2:3], lambda dataset: dataset.update({"RescaleSlope": "0.5", "RescaleIntercept": "0"})
    )
    array = read_scan(tmp_path).image.array
    assert np.array_equal(array[..., 2], (VALUES[..., 2] + 1024) / 2)
    assert np.array_equal(array[..., 3], VALUES[..., 3])


def test_values_beyond_int16_are_kept(tmp_path):
    bright = CT.with_array(VALUES + 50_000.0)
    clinic.save_series(tmp_path, bright, RescaleIntercept="0")
    assert np.array_equal(read_scan(tmp_path).image.array, bright.array)


def test_compressed_slices_are_rescaled_once(tmp_path):
    clinic.rewrite(
        clinic.save_series(tmp_path, CT), lambda dataset: dataset.compress(pydicom.uid.RLELossless)
    )
    assert_is_the_ct(read_scan(tmp_path))


def test_slices_without_a_preamble_are_read(tmp_path):
    for file in clinic.save_series(tmp_path, CT):
        pydicom.Dataset(dict(pydicom.dcmread(file).items())).save_as(file, implicit_vr=False)
        assert b"DICM" not in file.read_bytes()
    assert_is_the_ct(read_scan(tmp_path))


def test_an_enhanced_multi_frame_file_is_a_series(tmp_path):
    slices = [pydicom.dcmread(file) for file in clinic.save_series(tmp_path / "classic", CT)][::-1]
    whole = pydicom.Dataset(dict(slices[0].items()))

    def moved(source, *keywords):
        part = clinic.item(**{keyword: source.get(keyword) for keyword in keywords})
        for keyword in keywords:
            whole.pop(keyword, None)
        return [part]

    whole.PerFrameFunctionalGroupsSequence = [
        clinic.item(PlanePositionSequence=moved(part, "ImagePositionPatient")) for part in slices
    ]
    whole.SharedFunctionalGroupsSequence = [
        clinic.item(
            PlaneOrientationSequence=moved(slices[0], "ImageOrientationPatient"),
            PixelMeasuresSequence=moved(slices[0], "PixelSpacing"),
            PixelValueTransformationSequence=moved(slices[0], "RescaleSlope", "RescaleIntercept"),
        )
    ]
    whole.SOPClassUID, whole.NumberOfFrames = pydicom.uid.EnhancedCTImageStorage, len(slices)
    whole.PixelData = b"".join(part.PixelData for part in slices)
    assert_is_the_ct(read_scan(clinic.save_dicom(tmp_path / "enhanced" / "ct.dcm", whole)))


def test_positions_rounded_to_a_tenth_are_even(tmp_path):
    notes = []
    clinic.save_series(tmp_path, Volume(VALUES, np.eye(4)), np.outer(np.arange(6) * 1.25, [0, 0, 1]).round(1))
    assert np.array_equal(read_scan(tmp_path, note=notes.append).image.array, VALUES) and not notes


def test_a_missing_slice_is_interpolated_and_reported(tmp_path):
    clinic.save_series(tmp_path, CT)[2].unlink()
    notes = []
    array = read_scan(tmp_path, note=notes.append).image.array
    assert np.abs(array[..., 2] - VALUES[..., [1, 3]].mean(axis=2)).max() <= 0.5
    assert np.array_equal(array[..., 3:], VALUES[..., 3:]) and "3, 6 mm apart" in notes[0]


@pytest.mark.parametrize(
    ("heights", "aside", "message"),
    [
        ([0, 3, 6, 60, 63, 66], 0, "gap of 54 mm"),
        ([0, 0, 3, 3, 6, 6], 0, "several images at one position"),
        ([0, 3, 6, 9, 12, 15], [0, 0, 0, 20, 20, 20], "to the side"),
    ],
)
def test_a_stack_that_cannot_be_trusted_is_refused(tmp_path, heights, aside, message):
    clinic.save_series(tmp_path, Volume(VALUES, np.eye(4)), np.c_[np.zeros(6) + aside, np.zeros(6), heights])
    with pytest.raises(InputError, match=message):
        read_scan(tmp_path)


def test_a_cut_off_slice_is_named(tmp_path):
    file = clinic.save_series(tmp_path, CT)[2]
    file.write_bytes(file.read_bytes()[:-50])
    with pytest.raises(InputError, match=f"{file.name} is damaged"):
        read_scan(tmp_path)


def test_a_structure_set_knows_its_series(tmp_path):
    files = clinic.save_series(tmp_path / "a", CT, FrameOfReferenceUID="1.2.3")
    clinic.save_series(tmp_path / "b", CT, FrameOfReferenceUID="1.2.3")
    clinic.save_structure_set(tmp_path / "rs", {"bladder": []}, files[0])
    contents = survey(tmp_path)
    assert [contents.structure_sets[0].refers_to(series) for series in contents.series] == [True, False]


@pytest.mark.skipif(sys.platform == "win32", reason="links need a privilege there, and Wine makes none")
def test_linked_folders_are_followed_once(tmp_path):
    clinic.save_series(tmp_path / "store", CT)
    (tmp_path / "days").mkdir()
    (tmp_path / "days" / "day1").symlink_to(tmp_path / "store")
    (tmp_path / "store" / "back").symlink_to(tmp_path / "days")
    assert [series.folder.name for series in survey(tmp_path / "days").series] == ["day1"]
