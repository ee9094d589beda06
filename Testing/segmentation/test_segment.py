from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage
from support.days import day, dice
from support.drawn import circle
from support.results import is_sound

from mreps.base.errors import Cancelled, InputError
from mreps.editing.edit import mark_fine
from mreps.imaging.depths import extent_along
from mreps.imaging.marks import Landmarks
from mreps.imaging.measures import vertex_errors
from mreps.imaging.sections import three_contours
from mreps.imaging.transforms import affine, apply
from mreps.phantoms.degradations import cone_beam, with_implant
from mreps.phantoms.pelvis_body import FEMORAL_HEAD
from mreps.segmentation.options import Options
from mreps.segmentation.segment import run_stage, segment_scan

FLOORS = {"bladder": 0.95, "prostate": 0.92, "rectum": 0.87}


@pytest.fixture(scope="module")
def found(phantom_prior):
    return segment_scan(day(5).scan, phantom_prior)


def one(prior, scan, name, **options):
    return segment_scan(scan, prior, organs=[name], **options).organs[name]


def test_an_unseen_day_gives_legal_organs_that_beat_their_start_and_do_not_overlap(found):
    for name, organ in found.organs.items():
        truth = day(5).masks[name]
        assert dice(organ.surface, truth) > max(FLOORS[name], dice(organ.stages["start"].surface, truth))
        assert is_sound(organ)
        assert organ.verdict.grade == "good"
        assert organ.verdict.expected_dice == pytest.approx(dice(organ.surface, truth), abs=0.04)
    assert sum(mask.array.astype(int) for mask in found.masks(day(5).scan.grid).values()).max() == 1


def test_the_same_input_gives_the_same_result(found, phantom_prior):
    again = segment_scan(day(5).scan, phantom_prior)
    for name, organ in found.organs.items():
        assert np.array_equal(again.organs[name].surface.vertices, organ.surface.vertices)


@pytest.mark.parametrize("match", ["quantiles", "learned"])
def test_each_match_works_alone(phantom_prior, match):
    organ = one(phantom_prior, day(6).scan, "prostate", options=Options(match=match))
    assert dice(organ.surface, day(6).masks["prostate"]) > 0.88


@pytest.mark.parametrize("at", [(0.1, 0.5, 0.9), (0, 0.5, 1)])
def test_a_result_passes_through_the_contours_and_is_no_worse_than_its_start(phantom_prior, at):
    truth = day(6).masks["prostate"]
    drawn = three_contours(truth, axial=True, at=at)
    organ = one(phantom_prior, day(6).scan, "prostate", contours={"prostate": drawn})
    heights, feet = organ.surface.heights(np.concatenate([contour.points for contour in drawn]))
    assert np.quantile(np.abs(heights) / extent_along(organ.surface.normals[feet], truth.grid), 0.98) < 0.5
    assert dice(organ.surface, truth) > max(0.93, dice(organ.stages["start"].surface, truth))


def test_the_stages_run_singly(phantom_prior):
    scan, truth = day(5).scan, day(5).masks["bladder"]
    result = segment_scan(scan, phantom_prior, organs=["bladder"], options=Options(until="start"))
    for stage in ("object", "atom"):
        result = run_stage(result, scan, phantom_prior, stage)
    start, coarse, fine = (dice(model.surface, truth) for model in result.organs["bladder"].stages.values())
    assert start < min(coarse, fine)
    assert fine > FLOORS["bladder"]


def test_a_start_far_from_the_organ_is_not_a_trap(found, phantom_prior):
    start = found.organs["prostate"].model.transformed(affine(shift=np.array([0.0, 0, -18])))
    organ = one(phantom_prior, day(5).scan, "prostate", starts={"prostate": start})
    assert dice(organ.surface, day(5).masks["prostate"]) > 0.9


def test_a_cone_beam_day_loses_little(found, phantom_prior):
    for name, organ in segment_scan(
        cone_beam(day(5).scan, harshness=0.3, streaks=False), phantom_prior
    ).organs.items():
        truth = day(5).masks[name]
        assert dice(organ.surface, truth) > dice(found.organs[name].surface, truth) - 0.025


def test_an_uncorrected_cone_beam_day_is_segmented_and_expected_to_be_worse(found, phantom_prior):
    for name, organ in segment_scan(cone_beam(day(5).scan), phantom_prior).organs.items():
        assert dice(organ.surface, day(5).masks[name]) > 0.85
        assert organ.verdict.expected_dice < found.organs[name].verdict.expected_dice


@pytest.mark.parametrize("trouble", ["full", "implant"])
def test_an_unusual_day_is_coped_with_or_flagged(phantom_prior, trouble):
    phantom = day(5, filling=3.0) if trouble == "full" else day(5)
    scan = (
        with_implant(phantom.scan, apply(phantom.pose, FEMORAL_HEAD[:3]))
        if trouble == "implant"
        else phantom.scan
    )
    for name, organ in segment_scan(scan, phantom_prior).organs.items():
        wrong = vertex_errors(organ.surface, phantom.masks[name]) > 6
        assert organ.verdict.grade != "good" or np.mean(wrong & ~organ.flagged) < 0.01


def test_an_organ_that_runs_off_the_image_is_clipped_and_marked(phantom_prior):
    phantom = day(5)
    top = int(np.quantile(np.argwhere(phantom.masks["bladder"].array)[:, 2], 0.8))
    box = (*map(slice, (0, 0), phantom.scan.grid.shape[:2]), slice(0, top))
    scan = replace(phantom.scan, channels=(phantom.scan.image.cropped(box),))
    organ = one(phantom_prior, scan, "bladder")
    assert organ.cut
    assert organ.surface.vertices[:, 2].max() < scan.grid.corners[:, 2].max() + 1
    assert dice(organ.surface, phantom.masks["bladder"].cropped(box)) > 0.94


def test_unknown_organs_and_options_are_refused_with_the_choices(phantom_prior):
    with pytest.raises(InputError, match="no prior for liver, only for bladder"):
        segment_scan(day(5).scan, phantom_prior, organs=["liver"])
    with pytest.raises(InputError, match="auto, quantiles, learned"):
        Options(match="best")
    with pytest.raises(InputError, match="positive"):
        Options(tolerance_mm=float("nan"))


def test_progress_can_cancel(phantom_prior):
    def cancel(fraction, message):
        if "Segmenting" in message:
            raise Cancelled

    with pytest.raises(Cancelled):
        segment_scan(day(5).scan, phantom_prior, progress=cancel)


def test_a_single_stage_keeps_the_ends_that_were_set(found, phantom_prior):
    scan, heights = day(5).scan, found.organs["rectum"].surface.vertices[:, 2]
    ends = heights.min() + 9, heights.max() - 12
    result = segment_scan(scan, phantom_prior, organs=["rectum"], options=Options(ends={"rectum": ends}))
    heights = run_stage(result, scan, phantom_prior, "atom").organs["rectum"].surface.vertices[:, 2]
    assert (heights.min(), heights.max()) == pytest.approx(ends, abs=0.6)


def test_a_single_stage_does_not_flag_again_what_was_marked_as_fine(phantom_prior):
    scan, options = day(5).scan, Options(tolerance_mm=1.0)
    result = segment_scan(scan, phantom_prior, organs=["prostate"], options=options)
    before = result.organs["prostate"]
    for patch in before.patches:
        result = mark_fine(result, "prostate", patch)
    after = run_stage(result, scan, phantom_prior, "voxel", options=options).organs["prostate"]
    assert before.patches
    assert after.flagged[after.surface.tree.query(before.surface.vertices[before.flagged])[1]].mean() < 0.1


def test_a_single_stage_keeps_the_landmarks(found, phantom_prior):
    scan, prostate = day(5).scan, phantom_prior.organs["prostate"]
    tips = found.organs["prostate"].model.tips
    spoke = int(tips[:, 2].argmin())
    prior = replace(
        phantom_prior, organs=phantom_prior.organs | {"prostate": replace(prostate, ties={"apex": spoke})}
    )
    apex = Landmarks(("apex",), tips[[spoke]] + [6, 0, 0], np.array([0.2]))

    def miss(landmarks):
        start = segment_scan(
            scan, prior, organs=["prostate"], landmarks=landmarks, options=Options(until="start")
        )
        result = run_stage(start, scan, prior, "object")
        assert result.landmarks is landmarks
        return np.linalg.norm(result.organs["prostate"].model.tips[spoke] - apex.points[0])

    assert miss(apex) < 0.4 * miss(None)


def test_a_stray_dab_is_left_out_with_a_note(phantom_prior):
    truth = day(6).masks["prostate"]
    drawn = three_contours(truth, axial=True)
    dab = circle(drawn[1].points.mean(axis=0) + [80, 0, 0], 2)
    organ = one(phantom_prior, day(6).scan, "prostate", contours={"prostate": [*drawn, dab]})
    assert "stray contour" in organ.notes[0]
    assert dice(organ.surface, truth) > 0.93


def test_contours_on_the_wrong_side_of_a_plain_organ_are_refused(phantom_prior):
    aside = day(6).masks["prostate"].transformed(affine(shift=np.array([75.0, 0, 0])))
    with pytest.raises(InputError, match="Check the organ and the side"):
        one(phantom_prior, day(6).scan, "prostate", contours={"prostate": three_contours(aside, axial=True)})


def test_an_organ_that_was_removed_is_not_called_good(phantom_prior):
    phantom, rng = day(5), np.random.default_rng(0)
    image, gone = phantom.scan.image, ndimage.binary_dilation(phantom.masks["prostate"].array)
    scan = replace(
        phantom.scan,
        channels=(image.with_array(np.where(gone, rng.normal(-90, 10, gone.shape), image.array)),),
    )
    organs = segment_scan(scan, phantom_prior).organs
    assert (organs["prostate"].verdict.grade, organs["bladder"].verdict.usable) == ("failed", True)
