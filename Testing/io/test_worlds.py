"""Frames of reference are checked wherever two inputs meet."""

from types import SimpleNamespace

import pydicom
import pytest
from support import clinic
from support.clinic import Organ

import mreps
from mreps.base.errors import InputError
from mreps.imaging.transforms import affine
from mreps.io.dicom.choosing import find_series
from mreps.io.dicom.seg_export import write_seg
from mreps.io.images.scans import read_scan
from mreps.io.labels.contours import read_contours
from mreps.io.labels.masks import read_masks

CT = clinic.ct_of(clinic.ellipsoid(clinic.grid_round(spacing=(4, 4, 8))))
RINGS = {"a": [clinic.circle(40, -25, z, 9) for z in CT.index_to_world[2, 3] + [24, 32, 40]]}


@pytest.fixture(scope="module")
def days(tmp_path_factory):
    folder, made = tmp_path_factory.mktemp("days"), {}
    for name, frame in ("plan", "1.2.1"), ("again", "1.2.1"), ("other", "1.2.2"):
        files = clinic.save_series(folder / name, CT, FrameOfReferenceUID=frame)
        write_seg(folder / f"{name}-seg", find_series(files), {"a": clinic.ellipsoid_surface()})
        rois = clinic.save_structure_set(folder / f"{name}-rs", RINGS, files[0])
        made[name] = SimpleNamespace(image=folder / name, rois=rois, seg=folder / f"{name}-seg")
    return SimpleNamespace(**made)


@pytest.mark.parametrize("kind", ["rois", "seg"])
@pytest.mark.parametrize("read", [read_masks, read_contours])
def test_labels_of_another_frame_are_refused_and_of_another_series_noted(days, kind, read):
    notes, labels = [], getattr(days.plan, kind)
    assert read(labels, [Organ("a")], drawn_on=days.plan.image, note=notes.append) and not notes
    assert read(labels, [Organ("a")], drawn_on=days.again.image, note=notes.append)
    assert "another series" in notes[0]
    for image in (days.other.image, read_scan(days.other.image)):
        with pytest.raises(InputError, match="another DICOM frame of reference"):
            read(labels, [Organ("a")], drawn_on=image)


def test_each_verb_checks(days):
    for verb in (
        lambda: mreps.train(days.other.image, days.plan.rois, "a", jobs=1),
        lambda: mreps.segment(days.other.image, contours=days.plan.seg, organs="a", jobs=1),
        lambda: mreps.compare(days.other.rois, days.plan.rois, "a", jobs=1),
        lambda: mreps.compare(days.other.seg, days.plan.rois, "a", jobs=1),
        lambda: mreps.compare(days.other.rois, days.plan.seg, "a", jobs=1),
    ):
        with pytest.raises(InputError, match="another DICOM frame of reference"):
            verb()


def test_a_made_up_frame_does_not_count_against_the_series_that_is_named(days, tmp_path):
    (tmp_path / "rs").write_bytes(days.plan.rois.read_bytes().replace(b"1.2.1\0", b"1.2.9\0"))
    assert read_masks(tmp_path / "rs", [Organ("a")], drawn_on=days.plan.image)


def test_each_roi_has_its_own_frame(days, tmp_path):
    path = clinic.save_structure_set(
        tmp_path / "rs", RINGS | {"b": RINGS["a"]}, next(days.plan.image.iterdir())
    )
    dataset = pydicom.dcmread(path)
    dataset.StructureSetROISequence[1].ReferencedFrameOfReferenceUID = "1.2.2"
    dataset.save_as(path)
    assert read_masks(path, [Organ("a")], drawn_on=days.plan.image)
    with pytest.raises(InputError, match="The ROI b of rs was drawn on another scan"):
        read_masks(path, [Organ("b")], drawn_on=days.plan.image)


def test_channels_of_two_frames_must_share_their_voxels(days, tmp_path):
    notes = []
    read_scan([days.plan.image, days.again.image], note=notes.append)
    assert not notes
    read_scan([days.plan.image, days.other.image], note=notes.append)
    assert "another DICOM frame of reference" in notes[0]
    clinic.save_series(tmp_path, CT.transformed(affine(shift=[3, 0, 0])))
    with pytest.raises(InputError, match="may not be aligned"):
        read_scan([days.plan.image, tmp_path])
