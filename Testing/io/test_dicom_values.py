"""Each value transform is applied once, to each frame, however the pixels are encoded."""

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from pydicom import uid
from support import clinic
from support.clinic import item

from mreps.base.errors import InputError
from mreps.imaging.volume import Volume
from mreps.io.images.scans import read_scan

STORED = np.random.default_rng(0).integers(0, 4000, (3, 10, 12)).astype(np.uint16)
SIGNED = STORED.astype(np.int16) // 2 - 1000
SYNTAXES = [
    uid.ImplicitVRLittleEndian,
    uid.DeflatedExplicitVRLittleEndian,
    uid.RLELossless,
    uid.JPEGLSLossless,
]
TWELVE = {"BitsStored": 12, "HighBit": 11}
TABLE = (np.arange(3000) ** 2 // 200).astype("<u2")
EACH = np.array([1, 2, 0.5])[:, None, None]


def rescale(slope, intercept):
    return {"PixelValueTransformationSequence": [item(RescaleSlope=slope, RescaleIntercept=intercept)]}


def mapping(slope, intercept):
    own = item(RealWorldValueSlope=slope, RealWorldValueIntercept=intercept)
    return {"RealWorldValueMappingSequence": [own]}


def table():
    own = item()
    own.add_new("LUTDescriptor", "US", [len(TABLE), 500, 16])
    own.add_new("LUTData", "OW", TABLE.tobytes())
    return {"ModalityLUTSequence": [own]}


def padded():
    values = STORED.copy()
    values[:, 0] = 60000
    return values, np.where(values < 60000, values, values.min(axis=(1, 2), keepdims=True))


CASES = {
    "a slope for each frame": (STORED, [rescale(s, -7) for s in EACH.ravel()], {}, STORED * EACH - 7),
    "one rescale": (STORED, None, {"RescaleSlope": 2, "RescaleIntercept": -1024}, STORED * 2.0 - 1024),
    "signed, of 12 bits": (SIGNED, [rescale(1, 5)] * 3, TWELVE, SIGNED + 5),
    "bytes": ((STORED // 16).astype(np.uint8), [rescale(1, -100)] * 3, {}, STORED // 16 - 100.0),
    "a table": (STORED, None, table(), TABLE[np.clip(STORED.astype(int) - 500, 0, len(TABLE) - 1)]),
    "a real-world mapping": (STORED, [mapping(s, 1.0) for s in EACH.ravel()], {}, STORED * EACH + 1),
    "a rescale and its mapping": (STORED, [rescale(3, 0) | mapping(3.0, 0.0)] * 3, {}, STORED * 3.0),
    "a window": (STORED, None, {"WindowCenter": 40, "WindowWidth": 80}, STORED),
    "white first": (STORED, None, TWELVE | {"PhotometricInterpretation": "MONOCHROME1"}, 4095 - STORED),
    "white first, in HU": (
        STORED,
        None,
        {"PhotometricInterpretation": "MONOCHROME1", "Modality": "CT"},
        STORED,
    ),
}


def encoded(path, syntax):
    dataset = pydicom.dcmread(path)
    if not syntax.is_compressed:
        return clinic.save_dicom(path, dataset, syntax)
    if not pydicom.pixels.get_encoder(syntax).is_available:
        pytest.skip(f"nothing here encodes {syntax.name}")
    dataset.compress(syntax)
    dataset.save_as(path)
    return path


@pytest.mark.parametrize("syntax", SYNTAXES, ids=lambda syntax: syntax.keyword)
@pytest.mark.parametrize("case", CASES)
def test_values_are_in_the_modalitys_units(tmp_path, case, syntax):
    stored, groups, tags, wanted = CASES[case]
    path = encoded(clinic.save_enhanced(tmp_path / "a.dcm", stored, [0, 2, 4], groups, **tags), syntax)
    assert np.array_equal(read_scan(path).image.array.T, wanted)


def test_bits_that_are_not_stored_are_ignored(tmp_path):
    for stored, tags, wanted in [
        (STORED | 0x9000, TWELVE, STORED),
        (SIGNED & 0x0FFF, TWELVE, SIGNED),
        (STORED << 4 | 5, {"BitsStored": 12, "HighBit": 15}, STORED),
    ]:
        path = clinic.save_enhanced(tmp_path / "a.dcm", stored, [0, 2, 4], **tags)
        assert np.array_equal(read_scan(path).image.array.T, wanted)


def test_padding_above_the_picture_does_not_pass_for_metal(tmp_path):
    stored, wanted = padded()
    path = clinic.save_enhanced(tmp_path / "a.dcm", stored, [0, 2, 4])
    clinic.rewrite([path], lambda dataset: dataset.add_new("PixelPaddingValue", "US", 60000))
    assert np.array_equal(read_scan(path).image.array.T, wanted)


@pytest.mark.parametrize("compressor", ["JPEG", "JPEG2000"])
def test_lossless_jpeg_slices_are_rescaled_once(tmp_path, compressor):
    ct = Volume(np.tile(STORED.T, (4, 4, 1)).astype(np.int16) - 1024, np.eye(4))
    for k, file in enumerate(clinic.save_series(tmp_path / "ct", ct)):
        plane = sitk.GetImageFromArray((ct.array[:, :, k].T + 1024).astype(np.uint16))
        sitk.WriteImage(plane, tmp_path / "plane.dcm", useCompression=True, compressor=compressor)
        packed, dataset = pydicom.dcmread(tmp_path / "plane.dcm"), pydicom.dcmread(file)
        dataset["PixelData"] = packed["PixelData"]
        assert packed.file_meta.TransferSyntaxUID.is_compressed
        clinic.save_dicom(file, dataset, packed.file_meta.TransferSyntaxUID)
    assert np.array_equal(read_scan(tmp_path / "ct").image.array, ct.array)


def test_floating_point_pixels_are_read(tmp_path):
    values = (STORED / 7).astype(np.float32)
    dataset = pydicom.dcmread(clinic.save_enhanced(tmp_path / "a.dcm", values, [0, 2, 4]))
    dataset.FloatPixelData = dataset.PixelData
    del dataset.PixelData, dataset.BitsStored, dataset.HighBit, dataset.PixelRepresentation
    assert np.array_equal(read_scan(clinic.save_dicom(tmp_path / "a.dcm", dataset)).image.array.T, values)


def test_an_unknown_compression_is_named_and_not_called_damage(tmp_path):
    dataset = pydicom.dcmread(clinic.save_enhanced(tmp_path / "a.dcm", STORED, [0, 2, 4]))
    dataset.PixelData = pydicom.encaps.encapsulate([b"\0" * 40] * 3)
    with pytest.raises(InputError, match=r"cannot decode \(MPEG2"):
        read_scan(clinic.save_dicom(tmp_path / "a.dcm", dataset, uid.MPEG2MPML))


@pytest.mark.parametrize("offsets", [[0, 3, 6], [30, 33, 36], [0, -3, -6]])
def test_a_dose_is_in_gray_at_its_frames_offsets(tmp_path, offsets):
    tags = {
        "ImagePositionPatient": [1, 2, 30],
        "ImageOrientationPatient": [1, 0, 0, 0, 1, 0],
        "PixelSpacing": [2, 2],
    }
    tags |= {"Modality": "RTDOSE", "DoseGridScaling": 0.5, "GridFrameOffsetVector": offsets}
    stored = STORED.astype(np.uint32) * 1000
    path = clinic.save_enhanced(tmp_path / "rd.dcm", stored, [], SharedFunctionalGroupsSequence=[], **tags)
    dose = read_scan(path).image
    assert (
        dose.sample(np.array([[1 + 2 * 5, 2 + 2 * 4, 30 + offsets[2] - offsets[0]]])) == stored[2, 4, 5] / 2
    )
