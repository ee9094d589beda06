"""Faults with intensities that users reported against other tools."""

import numpy as np
import pytest
from support import clinic

import mreps
from mreps.base.errors import InputError
from mreps.imaging.measures import vertex_errors
from mreps.imaging.transforms import apply
from mreps.io.stored.result_folders import read_report
from mreps.phantoms.degradations import with_contrast, with_implant
from mreps.phantoms.pelvis import COARSE, pelvis_day
from mreps.phantoms.pelvis_body import FEMORAL_HEAD

WRONG_MM = 4.5  # a voxel and a half


@pytest.fixture(scope="module")
def day():
    return pelvis_day(6, spacing=COARSE)


def unflagged_wrong_share(organ, truth):
    return np.mean((vertex_errors(organ.surface, truth) > WRONG_MM) & ~organ.flagged)


@pytest.mark.parametrize(
    "rescale",
    [
        lambda hu: hu + 1024,
        lambda hu: (hu - hu.min()) / np.ptp(hu),
        lambda hu: (hu - hu.min()) * 255 / np.ptp(hu),
    ],
    ids=["HU+1024", "0-1", "0-255"],
)
def test_a_ct_that_is_not_in_hounsfield_units_is_refused_with_both_ranges(
    tmp_path, day, phantom_prior, rescale
):
    """wasserth/TotalSegmentator#455"""
    image = day.scan.image.with_array(rescale(day.scan.image.array.astype(np.float32)))
    with pytest.raises(InputError, match=r"\d to \d.*-\d{3,4} to \d") as refusal:
        mreps.segment(clinic.save(tmp_path / "a.nii", image), phantom_prior)
    assert "Hounsfield" in str(refusal.value)


@pytest.mark.parametrize("share", [1.0, 0.5], ids=["whole", "lower half"])
def test_contrast_in_the_bladder_gives_no_confident_wrong_surface(day, phantom_prior, share):
    """neheller/kits21#61"""
    scan = with_contrast(day.scan, day.masks["bladder"], share=share)
    found = mreps.segment(scan, phantom_prior, organs="bladder").only
    assert unflagged_wrong_share(found.organs["bladder"], day.masks["bladder"]) < 0.02
    if clinic.dice(found.masks["bladder"].array, day.masks["bladder"].array) < 0.9:
        reasons = [patch.reason for patch in found.organs["bladder"].patches]
        assert reasons and "unlike" in " ".join([*found.notes(), *reasons])


def test_metal_does_not_steer_the_alignment_and_the_report_has_the_doubt(tmp_path, day, phantom_prior):
    """wasserth/TotalSegmentator#489"""
    scans = {"plain": day.scan, "metal": with_implant(day.scan, apply(day.pose, np.array(FEMORAL_HEAD[:3])))}
    found = mreps.segment(scans, phantom_prior, organs="prostate", out=tmp_path, jobs=1)
    mean = phantom_prior.organs["prostate"].shape.mean.tips
    plain, metal = (apply(found[name].result.prior_to_scan, mean) for name in scans)
    assert np.linalg.norm(plain - metal, axis=1).max() < 1.5
    assert unflagged_wrong_share(found["metal"].organs["prostate"], day.masks["prostate"]) < 0.02
    plain, metal = (read_report(tmp_path / name)["organs"]["prostate"] for name in scans)
    assert metal["mean_doubt"] > plain["mean_doubt"]
