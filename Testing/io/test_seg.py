"""DICOM SEG, against dciodvfy and highdicom."""

import numpy as np
import pydicom
import pytest
from scipy.spatial.transform import Rotation
from support import clinic
from support.clinic import Organ, item

from mreps.imaging.masks import cut_faces
from mreps.imaging.transforms import affine
from mreps.imaging.volume import Grid
from mreps.io.describe import describe
from mreps.io.dicom.choosing import find_series
from mreps.io.dicom.seg_export import write_seg
from mreps.io.images.scans import read_scan
from mreps.io.labels.contents import is_unreviewed, labels_in
from mreps.io.labels.contours import read_contours
from mreps.io.labels.masks import read_masks
from mreps.workflows.inputs.cases import find_labelled_cases

highdicom = pytest.importorskip("highdicom")

TURN = Rotation.from_euler("xz", [25, 40], degrees=True).as_matrix()
GRID = clinic.grid_round(spacing=(2.05, 2.2, 4), turn=TURN)  # 31 x 29 pixels: frames end within a byte
SURFACES = {
    "kidney left": clinic.ellipsoid_surface(),
    "目标": clinic.ellipsoid_surface().transformed(affine(shift=[5, 0, 6])),
}
MASKS = {name: surface.fill(GRID).array for name, surface in SURFACES.items()}
ORGANS = [Organ(name) for name in SURFACES]


@pytest.fixture(scope="module")
def ct(tmp_path_factory):
    tags = {"PatientBirthDate": "", "PatientSex": "", "AccessionNumber": ""}
    return clinic.save_series(tmp_path_factory.mktemp("ct"), clinic.ct_of(clinic.ellipsoid(GRID)), **tags)


def on_grid(masks, grid=GRID):
    return {name: mask.resampled(grid, order=0, outside=0).array > 0 for name, mask in masks.items()}


def same(first, second):
    return first.keys() == second.keys() and all(np.array_equal(first[name], second[name]) for name in first)


def test_a_written_seg_is_valid_and_others_read_its_overlapping_organs(tmp_path, ct):
    path = tmp_path / "seg.dcm"
    write_seg(path, find_series(ct), SURFACES, ["目标"])
    theirs = highdicom.seg.segread(path)
    uids = [pydicom.dcmread(file).SOPInstanceUID for file in ct]
    frames = theirs.get_pixels_by_source_instance(
        uids, ignore_spatial_locations=True, assert_missing_frames_are_empty=True
    )
    assert same(dict(zip(SURFACES, frames.transpose(3, 2, 1, 0) > 0, strict=True)), MASKS)
    volume = theirs.get_volume(segment_numbers=[1])
    centre = volume.map_indices_to_reference(np.argwhere(volume.array[..., 0]).mean(axis=0, keepdims=True))
    assert np.allclose(centre, GRID.world(np.argwhere(MASKS["kidney left"]).mean(axis=0)), atol=1e-3)
    first, second = theirs.SegmentSequence
    assert (first.SegmentAlgorithmType, second.SegmentAlgorithmType) == ("AUTOMATIC", "SEMIAUTOMATIC")
    assert (second.SegmentLabel, theirs.SegmentsOverlap) == ("目标", "YES")
    colour = highdicom.color.CIELabColor.from_dicom_value(first.RecommendedDisplayCIELabValue).to_rgb()
    assert np.allclose(colour, (185, 102, 83), atol=8)
    assert same(on_grid(read_masks(path, ORGANS)), MASKS) and is_unreviewed(path)
    verdict = clinic.run("dciodvfy", path)
    assert "Segmentation" in verdict and "Error" not in verdict, verdict


@pytest.mark.parametrize(
    ("kind", "syntax"),
    [("BINARY", None), ("FRACTIONAL", None), ("LABELMAP", None), ("LABELMAP", pydicom.uid.RLELossless)],
)
def test_highdicoms_segs_are_read(tmp_path, ct, kind, syntax):
    masks = {"a": MASKS["kidney left"], "b": MASKS["目标"] & ~MASKS["kidney left"]}
    values = np.stack([mask.T for mask in masks.values()], -1)
    tissue = highdicom.sr.CodedConcept("85756007", "SCT", "Tissue")
    segments = [
        highdicom.seg.SegmentDescription(n, name, tissue, tissue, "MANUAL") for n, name in enumerate(masks, 1)
    ]
    made = highdicom.seg.Segmentation(
        [pydicom.dcmread(file) for file in ct],
        np.where(values, 0.6, 0.3 * values[::-1]) if kind == "FRACTIONAL" else values,
        kind,
        segments,
        *("1.2.5", 3, "1.2.6", 1, "maker", "model", "1", "1"),
        transfer_syntax_uid=syntax or pydicom.uid.ExplicitVRLittleEndian,
    )
    made.save_as(tmp_path / "seg.dcm")
    assert labels_in(tmp_path) == ("a", "b") and "DICOM SEG, 2 segments" in describe(tmp_path / "seg.dcm")
    for options in ({}, {"like": GRID}, {"like": GRID, "drawn_on": ct[0]}):
        found = read_masks(tmp_path / "seg.dcm", [Organ("a"), Organ("b")], **options)
        assert same(on_grid(found), masks) and not cut_faces(found["a"].array).any()


def test_a_seg_among_its_images_is_their_labels(tmp_path):
    files = clinic.save_series(tmp_path, clinic.ct_of(clinic.ellipsoid(GRID)))
    write_seg(tmp_path / "drawn", find_series(files), SURFACES)
    assert [case.labels.name for case in find_labelled_cases(tmp_path, None, ORGANS)] == ["drawn"]


def test_frames_on_a_few_slices_are_contours_there(tmp_path):
    frames = np.pad(np.ones((3, 4, 4), np.uint8), ((0, 0), (2, 2), (2, 2)))
    own = [{"SegmentIdentificationSequence": [item(ReferencedSegmentNumber=7)]}] * 3
    tags = {"Modality": "SEG", "SegmentSequence": [item(SegmentNumber=7, SegmentLabel="a")]}
    path = clinic.save_enhanced(tmp_path / "seg.dcm", frames, [20, 0, 10], own, **tags)
    assert read_masks(path, [Organ("a")])["a"].array.sum(axis=(0, 1)).tolist() == [
        0,
        *[16, 0, 0, 0, 0] * 2,
        16,
        0,
    ]
    assert sorted(contour.points[0, 2] for contour in read_contours(path, [Organ("a")])["a"]) == [0, 10, 20]


@pytest.mark.parametrize("tilt", [0, 0.25])
def test_uneven_and_tilted_slices_go_out_and_come_in(tmp_path, tilt):
    heights = np.array([-6, -3, 0, 3, 6, 12, 18, 21, 24, 27]) - 0.3
    positions = np.c_[np.full(10, 8), tilt * heights - 59, heights]
    blank = clinic.ellipsoid(Grid((64, 64, 10), np.eye(4)))
    files = clinic.save_series(tmp_path / "ct", clinic.ct_of(blank), positions)
    write_seg(tmp_path / "seg.dcm", find_series(files), {"a": clinic.ellipsoid_surface()})
    for options in ({}, {"like": read_scan(files[0]).grid, "drawn_on": files[0]}):
        mask = read_masks(tmp_path / "seg.dcm", [Organ("a")], **options)["a"]
        for position in positions[3:7]:
            plane = Grid((64, 64, 1), affine(shift=position))
            assert clinic.dice(on_grid({"a": mask}, plane)["a"], clinic.ellipsoid(plane).array) > 0.94


def test_an_organ_off_the_slices_gives_a_valid_empty_segment(tmp_path, ct):
    write_seg(
        tmp_path / "seg.dcm", find_series(ct), {"a": SURFACES["目标"].transformed(affine(shift=[0, 0, 300]))}
    )
    assert "a: 0 voxels" in describe(tmp_path / "seg.dcm")
    assert "Error" not in clinic.run("dciodvfy", tmp_path / "seg.dcm")
