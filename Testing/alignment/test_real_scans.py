"""Alignment and its verdicts on the real scans."""

import json

import numpy as np
import pytest
from support.align import apart_mm, frame_of, points_in, reframed

from mreps.base.errors import InputError
from mreps.imaging.measures import compare_masks
from mreps.io.images.scans import read_scan
from mreps.phantoms.degradations import cone_beam
from mreps.phantoms.phantom import Phantom


def cases(shared, name, split, count=None, value=1):
    folder = shared / "data" / name
    found = []
    for case in json.loads((folder / "dataset.json").read_text())[split][:count]:
        scan, labels = (read_scan(folder / kind / f"{case}.nii.gz") for kind in ("images", "labels"))
        found.append(Phantom(scan, {"organ": labels.image.with_array(labels.image.array == value)}))
    return found


def overlap(frame, training):
    """The mean Dice of each label with the one before it, in the frame."""
    masks = [
        one.masks["organ"].transformed(np.linalg.inv(frame.place(one.scan).prior_to_scan)) for one in training
    ]
    return np.mean([compare_masks(mask, masks[number - 1]).dice for number, mask in enumerate(masks)])


@pytest.mark.parametrize("name", ["hippocampus", "brain", "headneck"])
def test_a_template_beats_centre_and_holds_on_reframed_test_scans(shared, name):
    training, rng = cases(shared, name, "train", 6), np.random.default_rng(0)
    frame = frame_of(training[:4], align="image")
    assert not frame.one_patient
    assert overlap(frame, training) > overlap(frame_of(training[:4], align="centre"), training) + 0.05
    for case in cases(shared, name, "test", 3):
        organ, plain = points_in(case.masks["organ"]), frame.place(case.scan).prior_to_scan
        scan, motion = reframed(case.scan, organ, rng)
        found = frame.place(scan).prior_to_scan @ np.linalg.inv(plain)
        assert apart_mm(found, motion, organ.mean(axis=0)) < 1.5 * case.scan.grid.spacing.max()


@pytest.mark.parametrize("name", ["hippocampus", "brain", "headneck"])
def test_a_frame_of_one_scan_refuses_no_test_case(shared, name):
    frame = frame_of(cases(shared, name, "train", 1))
    placements = [frame.place(case.scan, other_patient=True) for case in cases(shared, name, "test")]
    assert not any(placement.same_patient for placement in placements)


def test_a_planning_ct_takes_its_cone_beam_and_refuses_another_pelvis_and_a_head(shared):
    pelvises = cases(shared, "pelvis", "test", value=2)
    head = cases(shared, "headneck", "test", 1)[0]
    for own, other in (pelvises, pelvises[::-1]):
        frame, organ = frame_of([own]), points_in(own.masks["organ"])
        assert apart_mm(frame.place(cone_beam(own.scan)).prior_to_scan, np.eye(4), organ) < 1
        with pytest.raises(InputError, match="one patient's"):
            frame.place(other.scan)
        placed = own.masks["organ"].transformed(frame.place(other.scan, other_patient=True).prior_to_scan)
        assert compare_masks(placed, other.masks["organ"]).centroid_shift_mm < 25
        with pytest.raises(InputError, match="same body part"):
            frame.place(head.scan, other_patient=True)


def test_a_brain_back_to_front_is_refused(shared):
    frame, scan = frame_of(cases(shared, "brain", "train", 1)), cases(shared, "brain", "test", 1)[0].scan
    with pytest.raises(InputError, match="orientation in its header"):
        frame.place(scan.transformed(np.diag([-1.0, -1, 1, 1])))
