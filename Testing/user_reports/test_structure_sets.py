"""Faults with RTSTRUCT that users reported against other tools."""

import re
from itertools import permutations, product

import numpy as np
import pydicom
import pytest
from support import clinic
from support.clinic import Organ

from mreps.imaging.marks import Contour
from mreps.imaging.transforms import affine
from mreps.imaging.volume import Grid
from mreps.io.dicom.choosing import find_series
from mreps.io.dicom.rtstruct_export import write_rtstruct, write_sections
from mreps.io.labels.contours import read_contours
from mreps.io.labels.masks import read_masks

GRID = Grid((70, 40, 12), affine(np.diag([1, 1, 2]), [-19.7, -19.6, 0.7]))
X, Y, _ = np.moveaxis(clinic.centres(GRID)[:, :, 0], -1, 0)
OUTER, INNER, BESIDE = (clinic.circle(x, 0, 4.7, radius, 90) for x, radius in ((0, 15), (0, 8), (30, 6)))
RING = (np.hypot(X, Y) < 15) & (np.hypot(X, Y) > 8)


def mask_of(tmp_path, contours):
    path = clinic.save_structure_set(tmp_path / "rs.dcm", {"a": contours})
    return read_masks(path, [Organ("a")], like=GRID)["a"].array


@pytest.fixture
def slices(tmp_path):
    return clinic.save_series(
        tmp_path / "ct", clinic.ct_of(clinic.ellipsoid(clinic.grid_round(spacing=(2, 2, 13))))
    )


def test_rings_are_hollow_whatever_the_order_or_winding(tmp_path):
    """pyplati/platipy#244"""
    for contours, winding in product(permutations([OUTER, INNER, BESIDE]), (1, -1)):
        mask = mask_of(tmp_path, [contours[0][::winding], *contours[1:]])
        assert clinic.dice(mask[:, :, 2], RING | (np.hypot(X - 30, Y) < 6)) > 0.998


def test_a_keyhole_and_nested_contours_give_the_same_ring(tmp_path):
    """SlicerRt/SlicerRT#171"""
    keyhole = mask_of(tmp_path, [np.r_[OUTER, OUTER[:1], INNER[:1], INNER[::-1]]])
    assert np.array_equal(keyhole, mask_of(tmp_path, [OUTER, INNER]))
    assert clinic.dice(keyhole[:, :, 2], RING) > 0.998 and keyhole.sum() == keyhole[:, :, 2].sum()


def test_contours_between_slices_stay_where_they_are(tmp_path):
    """pyplati/platipy#278"""
    heights = np.arange(3, 21, 3)
    mask = mask_of(tmp_path, [clinic.circle(0, 0, z, z) for z in heights])
    kept = read_contours(tmp_path / "rs.dcm", [Organ("a")])["a"]
    assert [contour.points[0, 2] for contour in kept] == heights.tolist()
    z, radii = clinic.centres(GRID)[0, 0, :, 2], np.sqrt(mask.sum(axis=(0, 1)) / np.pi)
    assert np.allclose(radii, np.where((z > 1.5) & (z < 19.5), z.clip(3, 18), 0), atol=0.4)


def test_no_written_value_is_longer_than_a_decimal_string(tmp_path, slices):
    """GSTT-CSC/TotalSegmentator-AIDE#11"""
    series = find_series(slices)
    points = np.array(
        [[-6.3554956912994385, 1e-7, 10], [-9999.123456789012, 0.1 + 0.2, 10], [2 / 3, -1 / 3, 10]]
    )
    write_sections(tmp_path / "rs.dcm", series, {"a": [(series.slices[2], Contour(points))]})
    data = (tmp_path / "rs.dcm").read_bytes()
    start = data.index(b"\x06\x30\x50\x00") + 8
    values = data[start : start + int.from_bytes(data[start - 4 : start], "little")].split(b"\\")
    assert all(len(value) <= 16 and re.fullmatch(rb"[-+.\deE]+ ?", value) for value in values)
    assert np.allclose(np.array(values, float), points.ravel(), atol=1e-4)


def test_the_structure_set_belongs_to_its_images(tmp_path, slices):
    """qurit/rt-utils#29"""
    before = [file.read_bytes() for file in slices]
    write_rtstruct(tmp_path / "rs.dcm", find_series(slices), {"a": clinic.ellipsoid_surface()})
    written, images = pydicom.dcmread(tmp_path / "rs.dcm"), [pydicom.dcmread(file) for file in slices]
    for keyword in ("PatientName", "PatientID", "StudyInstanceUID", "StudyDate", "FrameOfReferenceUID"):
        assert written[keyword].value == images[0][keyword].value
    (frame,), (roi,) = written.ReferencedFrameOfReferenceSequence, written.StructureSetROISequence
    assert frame.FrameOfReferenceUID == roi.ReferencedFrameOfReferenceUID == images[0].FrameOfReferenceUID
    (series,) = frame.RTReferencedStudySequence[0].RTReferencedSeriesSequence
    heights = {image.SOPInstanceUID: image.ImagePositionPatient[2] for image in images}
    assert series.SeriesInstanceUID == images[0].SeriesInstanceUID != written.SeriesInstanceUID
    assert [item.ReferencedSOPInstanceUID for item in series.ContourImageSequence] == list(heights)
    assert len(heights) == 5 and written.SOPInstanceUID not in heights and written.SOPInstanceUID.is_valid
    for contour in written.ROIContourSequence[0].ContourSequence:
        assert set(contour.ContourData[2::3]) == {
            heights[contour.ContourImageSequence[0].ReferencedSOPInstanceUID]
        }
    assert [file.read_bytes() for file in slices] == before
