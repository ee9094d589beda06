"""Files from other programs, against the readings in their README. They are not part of the repository."""

import zipfile

import numpy as np
import pydicom
import pytest
from support import clinic
from support.clinic import Organ

from mreps.base.errors import InputError
from mreps.fitting.mask import fit_mask
from mreps.io.describe import describe
from mreps.io.dicom.choosing import find_series
from mreps.io.dicom.rtstruct import read_rois
from mreps.io.dicom.rtstruct_export import write_rtstruct
from mreps.io.images.files import read_image_header
from mreps.io.images.scans import read_scan
from mreps.io.labels.contents import labels_in
from mreps.io.labels.contours import read_contours
from mreps.io.labels.masks import read_masks
from mreps.io.labels.segments import write_segments
from mreps.io.markups import read_markups

CHEST = {
    "ribs": 8487,
    "cervical vertebral column": 1216,
    "thoracic vertebral column": 2712,
    "lumbar vertebral column": 3259,
    "right lung": 34450,
    "left lung": 33700,
    "tissue": 154589,
}
PELVIS = {
    "Vescica": 12638,
    "Bladder_MBS": 12494,
    "Bladder_DL": 11792,
    "Prostata": 16396,
    "Prostate_MBS": 23367,
    "Prostate_DL": 22135,
    "Retto": 34554,
    "Rectum_MBS": 36531,
    "Anorectum_DL": 30492,
    "FemoreSinistro": 46646,
    "FemoralHead (Left)_MBS": 47888,
    "Femur_Head_L_DL": 58716,
    "FemoreDestro": 39806,
    "FemoralHead (Right)_MBS": 51524,
    "Femur_Head_R_DL": 57994,
    "External": 3564452,
}
ONCENTRA = {
    "External": 36550,
    "Big": 51706,
    "Small": 23392,
    "Circle": 39088,
    "BigH_SmallV": 36836,
    "BigV_SmallH": 35849,
    "Star": 36080,
}


def all_masks(source, like=None):
    return read_masks(source, [Organ(name) for name in labels_in(source)], like=like)


def counts(source, like=None):
    return {name: np.count_nonzero(mask.array) for name, mask in all_masks(source, like).items()}


def assert_grid(grid, shape, spacing, origin=None):
    assert grid.shape == shape and np.allclose(grid.spacing, spacing, atol=1e-3)
    assert origin is None or np.allclose(grid.index_to_world[:3, 3], origin, atol=5e-3)


@pytest.fixture(scope="module")
def samples(shared):
    return shared / "data" / "formats"


@pytest.fixture(scope="module")
def raystation(samples, tmp_path_factory):
    folder = tmp_path_factory.mktemp("raystation")
    with zipfile.ZipFile(samples / "rtstruct/raystation-pelvis.zip") as archive:
        archive.extractall(folder)
    return folder


def test_slicer_segmentations(samples):
    grid = read_scan(samples / "seg-nrrd/CTChest4.nrrd").grid
    assert_grid(grid, (128, 128, 34), (3.047, 3.047, 10), (193.1, 216.4, -340.25))
    assert counts(samples / "seg-nrrd/Segmentation.seg.nrrd", grid) == CHEST
    layered = samples / "seg-nrrd/SegmentationOverlapping.seg.nrrd"
    assert counts(layered, grid) == CHEST | {"overlapping sphere": 19139}
    *others, sphere = all_masks(layered).values()
    assert sum(np.count_nonzero(sphere.array & mask.array) for mask in others) == 15514
    assert np.allclose(sphere.index_to_world, grid.index_to_world)


def test_an_early_segmentation_is_refused(samples):
    with pytest.raises(InputError, match="RAS or LPS.*save it again"):
        labels_in(samples / "seg-nrrd/EclipseProstate_Expanded_5_5_5_Bladder.seg.nrrd")


@pytest.mark.parametrize(
    ("name", "kind", "count", "label", "first"),
    [
        ("closed_curve_lps.mrk.json", "ClosedCurve", 4, "CC-1", (63.667, -243.835, 763.5)),
        ("two_points_lps.mrk.json", "Fiducial", 2, "F-1", (119.746, -136.954, 759.9)),
        ("points_lps.mrk.json", "Fiducial", 32, "1", (0.205, -2.723, -4.881)),
        ("points_ras.mrk.json", "Fiducial", 32, "1", (0.071, -0.255, -0.75)),
        ("points_ras_numeric.fcsv", "Fiducial", 32, "1", (-0.384, -1.636, -4.784)),
        # The README says 110: a stray carriage return splits each row. The last label is 55.
        ("points_ras.fcsv", "Fiducial", 55, "1", (-10.232, -3.718, 6.695)),
        ("points_lps.fcsv", "Fiducial", 41, "LM1", (1.37, 425.583, 161.042)),
    ],
)
def test_markups(samples, name, kind, count, label, first):
    (markup,) = read_markups(samples / "markups" / name)
    assert (markup.kind, len(markup.points), markup.labels[0]) == (kind, count, label)
    assert np.allclose(markup.points[0], first, atol=1e-3)


def test_raystation(raystation):
    image = read_scan(raystation).image
    assert_grid(image.grid, (512, 512, 50), (1, 1, 3), (-256.086, -142.386, 183.6))
    assert (image.array.min(), image.array.max()) == (-1024, 1587)
    assert counts(raystation, image.grid) == pytest.approx(PELVIS, rel=1e-3)


@pytest.mark.parametrize("roi", ["Vescica", "Prostata", "Retto"])
def test_a_fitted_pelvis_organ_goes_out_and_comes_in(raystation, tmp_path, roi):
    series = find_series(raystation)
    grid = read_scan(series).grid
    surface = fit_mask(read_masks(raystation, [Organ(roi)], like=grid)[roi]).model.surface
    write_rtstruct(tmp_path / "rs.dcm", series, {roi: surface})
    assert clinic.dice(all_masks(tmp_path, grid)[roi].array, surface.fill(grid).array) > 0.999


def test_oncentra(samples):
    grid = read_scan(samples / "rtstruct/oncentra-phantom").grid
    assert_grid(grid, (512, 171, 5), (0.586, 0.586, 75))
    assert counts(samples / "rtstruct/oncentra-phantom", grid) == pytest.approx(ONCENTRA, rel=1e-3)


def test_rt_utils_and_mim(samples):
    grid = read_scan(samples / "rtstruct/rt-utils-phantom").grid
    assert_grid(grid, (512, 512, 2), (0.488, 0.488, 5))
    assert counts(samples / "rtstruct/rt-utils-phantom", grid) == pytest.approx({"ROI-1": 1443}, rel=1e-3)
    wanted = {"ROI-1": 4976, "ROI-2": 3697, "ROI-3": 4519, "ROI-4": 6954}
    assert counts(samples / "rtstruct/mim-phantom", grid) == pytest.approx(wanted, rel=1e-3)


def test_breast(samples):
    lines = describe(samples / "rtstruct/breast/rtss.dcm").split("\n  ")[1:-1]
    stated = {
        "BODY": (141, 98),
        "Borders": (2, 2),
        "Breast": (48, 47),
        "Heart": (33, 33),
        "Lt Lung": (165, 80),
    }
    stated |= {"Nodes": (4, 4), "Scar": (6, 6), "Tumor Bed": (18, 18), "Tumor Bed Block": (24, 24)}
    assert set(lines) == {
        "Areola: empty",
        *(f"{k}: {n} contours on {m} planes" for k, (n, m) in stated.items()),
    }


def test_no_preamble(samples):
    path = samples / "rtstruct/no-preamble/rtstruct.dcm"
    contours = read_contours(path, [Organ("patient")])["patient"]
    assert [contour.points[0, 2] for contour in contours] == [-200, -190, -180]
    assert all(np.ptp(contour.points, axis=0).tolist() == [400, 300, 0] for contour in contours)
    assert [roi.drawing.points.tolist() for roi in read_rois(path)] == [[], [[0, 0, 0]], [[0, 0, 0]]]


def test_a_written_segmentation_names_its_grid_as_slicer_does(samples, tmp_path):
    def geometry(path):
        parameters = read_image_header(path).fields["Segmentation_ConversionParameters"]
        return np.array(parameters.split("Reference image geometry|")[1].split(";|")[0].split(";"), float)

    theirs = samples / "seg-nrrd/Segmentation.seg.nrrd"
    write_segments(tmp_path / "a.seg.nrrd", all_masks(theirs))
    assert np.allclose(geometry(tmp_path / "a.seg.nrrd"), geometry(theirs))


@pytest.fixture(scope="module")
def more(shared):
    return shared / "data" / "more-formats"


def test_dcmqi(more):
    folder = more / "seg-dcmqi"
    grid = read_scan(folder).grid
    (theirs,) = read_masks(folder / "liver_seg.nrrd", [Organ("liver")]).values()
    for options in ({}, {"like": grid, "drawn_on": folder}):
        mask = read_masks(folder / "liver.dcm", [Organ("liver")], **options)["liver"]
        assert np.array_equal(mask.resampled(theirs.grid, order=0).array, theirs.array)
        assert mask.array.sum() == theirs.array.sum()
    overlaps = all_masks(folder / "partial_overlaps.dcm", grid)
    stored = pydicom.dcmread(folder / "partial_overlaps.dcm").pixel_array
    assert sum(mask.array.sum() for mask in overlaps.values()) == stored.sum() and len(overlaps) == 5
    assert (overlaps["GREEN"].array & overlaps["ORANGE"].array).any()


def test_philips_field_map(more):
    magnitude, field = read_scan(more / "enhanced-philips/IM_0027_fMAP.dcm").channels
    theirs = read_scan(more / "enhanced-philips/Philips_WIP_B0_NS_801_e1.nii").image
    ours = magnitude.resampled(theirs.grid, order=0).array  # the NIfTI also has Philips' private scale
    assert np.allclose(ours / ours.max(), theirs.array / theirs.array.max(), atol=1e-6)
    assert np.allclose(ours / 1.27985348, (ours / 1.27985348).round(), atol=1e-3)  # the standard's slope
    assert -500 <= field.array.min() < 0 < field.array.max() <= 500


@pytest.mark.parametrize("folder", ["enhanced-siemens", "enhanced-ct", "rtdose-pinnacle"])
def test_multi_frame_files_lie_where_their_frames_say(more, folder):
    image, dataset = read_scan(more / folder).image, pydicom.dcmread(next((more / folder).iterdir()))
    values = dataset.pixel_array * dataset.get("DoseGridScaling", 1.0) - 1024 * (dataset.Modality == "CT")
    for frame in (0, len(values) // 2, len(values) - 1):
        if dataset.Modality == "RTDOSE":
            position = np.add(dataset.ImagePositionPatient, [0, 0, dataset.GridFrameOffsetVector[frame]])
        else:
            position = (
                dataset.PerFrameFunctionalGroupsSequence[frame].PlanePositionSequence[0].ImagePositionPatient
            )
        index = image.grid.index(np.array(position, float))
        assert np.allclose(index, [0, 0, round(index[2])], atol=0.01)
        assert np.allclose(image.array[:, :, round(index[2])].T, values[frame], atol=1e-4)


def test_info_tells_real_scans_from_their_labels(shared):
    for name in ("hippocampus", "brain", "heart", "abdomen-mr", "prostate-mr"):
        for part, title in ("images", ": image"), ("labels", ": label map"):
            assert title in describe(min((shared / "data" / name / part).iterdir()))
