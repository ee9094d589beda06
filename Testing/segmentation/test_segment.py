from dataclasses import replace

import numpy as np
import pytest
from support.days import day, dice

from mreps.base.errors import Cancelled, InputError
from mreps.imaging.measures import vertex_errors
from mreps.imaging.sections import three_contours
from mreps.imaging.transforms import affine, apply
from mreps.medial.legality import is_legal
from mreps.phantoms.degradations import cone_beam, with_implant
from mreps.phantoms.pelvis_body import FEMORAL_HEAD
from mreps.segmentation.boundary.trimming import voxel_across
from mreps.editing.edit import mark_fine
from mreps.segmentation.neighbours import Neighbour, predicted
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
        assert is_legal(organ.model)
        assert not len(organ.model.mesh.crossings(organ.surface))
        assert np.abs(organ.offsets).max() <= day(5).scan.grid.spacing.max()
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
    assert np.quantile(np.abs(heights) / voxel_across(organ.surface.normals[feet], truth.grid), 0.98) < 0.5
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


def test_a_neighbour_that_has_moved_takes_the_organ_with_it(phantom_prior):
    bladder, prostate = phantom_prior.organs["bladder"], phantom_prior.organs["prostate"]
    moved = bladder.shape.mean.transformed(affine(shift=np.array([0.0, 4, 0])))
    guess = predicted(prostate, [Neighbour(bladder, moved, np.full(moved.figure.spokes, 0.5))])
    x, y, _ = (guess.tips - prostate.shape.mean.tips).mean(axis=0)
    assert 0.5 < y < 4
    assert abs(x) < y / 2


def test_a_cone_beam_day_loses_little(found, phantom_prior):
    for name, organ in segment_scan(cone_beam(day(5).scan), phantom_prior).organs.items():
        truth = day(5).masks[name]
        assert dice(organ.surface, truth) > dice(found.organs[name].surface, truth) - 0.025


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
        assert np.mean(wrong & ~organ.flagged) < 0.01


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
    assert after.flagged[before.flagged].mean() < 0.1
