import numpy as np
import pytest
from support import clinic
from support.verbs import run

import mreps
from mreps.base.errors import InputError
from mreps.imaging.transforms import affine

GRID = clinic.grid_round(spacing=(2, 2, 2))
TRUTH = clinic.ellipsoid(GRID)
HEIGHTS = GRID.index_to_world[2, 3] + 2 * np.arange(12, 20)


def rings(radius, shift=(0, 0, 0)):
    return [clinic.circle(40, -25, z, radius) + shift for z in HEIGHTS]


def test_a_result_that_misses_the_truth_is_scored(tmp_path):
    for name in ("away", "beside", "empty", "good"):
        clinic.save(tmp_path / f"truth/{name}.nii", TRUTH)
    clinic.save(tmp_path / "found/away.nii", TRUTH.transformed(affine(shift=[300, 400, 0])))
    clinic.save_structure_set(tmp_path / "found/beside.dcm", {"a": rings(8, (0, 0, 100))})
    clinic.save(tmp_path / "found/empty.nii", TRUTH.with_array(TRUTH.array & False))
    clinic.save(tmp_path / "found/good.nii", TRUTH)
    scores = mreps.compare(tmp_path / "found", tmp_path / "truth", "a", out=tmp_path / "out", jobs=1)
    rows = {row["case"]: row for row in scores.rows}
    assert {case: row["dice"] for case, row in rows.items()} == {
        "away": 0,
        "beside": 0,
        "empty": 0,
        "good": 1,
    }
    assert rows["away"]["centroid_shift_mm"] == pytest.approx(500) and rows["beside"]["hausdorff_mm"] > 90
    assert "do not overlap" in scores.cases.notes["away"][0] and not scores.cases.failures
    assert mreps.compare(tmp_path / "found/empty.nii", TRUTH, "a", jobs=1).rows[0]["dice"] == 0


def test_contours_that_reach_past_the_truths_grid_count_whole(tmp_path):
    path = clinic.save_structure_set(tmp_path / "rs.dcm", {"a": rings(50)})
    volume_ml = mreps.compare(path, TRUTH, "a", jobs=1).rows[0]["volume_ml"]
    assert volume_ml == pytest.approx(np.pi * 50**2 * 16 / 1000, rel=0.01)


def test_true_contours_are_filled_on_the_others_voxels(tmp_path):
    block = np.zeros(GRID.shape, bool)
    block[5:15, 5:15, 3:8] = True
    squares = [GRID.world(np.array([[5, 5, k], [14, 5, k], [14, 14, k], [5, 14, k]])) for k in range(3, 8)]
    path = clinic.save_structure_set(tmp_path / "rs.dcm", {"a": squares})
    for pair in (path, TRUTH.with_array(block)), (TRUTH.with_array(block), path):
        assert mreps.compare(*pair, "a", jobs=1).rows[0]["dice"] == 1


def test_rois_whose_names_differ_are_paired(tmp_path, capsys):
    path = clinic.save_structure_set(tmp_path / "rs.dcm", {"Bladder_DL": rings(10), "Vescica": rings(20)})
    words = ["--organ", "bladder=Bladder_DL", "--truth-organ", "Bladder=Vescica", "--jobs", 1]
    code, said, _ = run(capsys, "compare", path, path, *words, "--out", tmp_path / "out")
    assert code == 0 and " 0.40" in said


def test_a_lone_segment_is_not_scored_as_the_first_organ(tmp_path):
    labels = TRUTH.with_array(TRUTH.array * (1 + (np.arange(32) > 15)).astype(np.uint8))
    lone = clinic.save_layers(tmp_path / "a.seg.nrrd", GRID, [labels.array == 2], [("Segment_1", 0, 1)])
    with pytest.raises(InputError, match="does not say which organ"):
        mreps.compare(lone, labels, ["bladder=1", "prostate=2"], jobs=1)
    assert mreps.compare(lone, labels, "prostate=2", jobs=1).rows[0]["dice"] == 1


def test_a_prior_remembers_a_union(tmp_path, brief_training):
    grid = clinic.grid_round(spacing=(3, 3, 3))
    whole = clinic.ellipsoid(grid)
    labels = whole.with_array(whole.array * (1 + (np.arange(21) > 10)).astype(np.uint8))
    image = whole.with_array(100 * whole.array + np.random.default_rng(0).normal(200, 5, grid.shape))
    mreps.train(image, labels, "hippocampus=1,2", out=tmp_path / "p.mprior", align="centre", jobs=1)
    row = mreps.evaluate(image, labels, prior=tmp_path / "p.mprior", jobs=1).rows[-1]
    assert row["true_volume_ml"] == pytest.approx(whole.array.sum() * 0.027) and row["dice"] > 0.8
