import csv

import numpy as np
import pytest
from scipy.stats import norm
from support import clinic

import mreps
from mreps.workflows.scores import Doubts


def test_calibrated_doubt_is_reliable_and_its_area_is_the_analytic_one():
    rng = np.random.default_rng(0)
    wrong = rng.random(200_000) < 0.5
    doubt = 1 / (1 + np.exp(-rng.normal(wrong - 0.5)))  # the true probability, for classes one SD apart
    doubts = Doubts(doubt, doubt > 0.5, wrong)
    found = doubts.summary()
    assert found["miscalibration"] < 0.005
    assert found["auc"] == pytest.approx(norm.cdf(0.5**0.5), abs=0.005)
    assert found["flagged_recall"] == pytest.approx(norm.cdf(0.5), abs=0.005)
    assert np.trapezoid(*doubts.roc()[::-1]) == pytest.approx(found["auc"], abs=0.002)
    assert Doubts(doubt / 2, doubt > 0.5, wrong).summary()["miscalibration"] == pytest.approx(0.25, abs=0.01)


def test_doubt_that_is_the_same_everywhere_is_no_better_than_chance():
    assert Doubts(np.full(20, 0.1), np.zeros(20, bool), np.arange(20) < 5).summary()["auc"] == 0.5


def test_compare_measures_a_shift_across_grids_and_counts_a_missed_organ(tmp_path):
    shifted = clinic.ellipsoid(clinic.grid_round(spacing=(1, 1, 1)), clinic.CENTRE + [3, 0, 0])
    truth, empty = clinic.ellipsoid(), shifted.with_array(np.zeros(shifted.grid.shape, bool))
    labels = {"same": truth, "shifted": shifted, "missed": empty}
    scores = mreps.compare(labels, dict.fromkeys(labels, truth), "blob=1", out=tmp_path, jobs=1)
    rows = {row["case"]: row for row in csv.DictReader(scores.table.read_text().splitlines())}
    assert [float(rows[case]["dice"]) for case in ("same", "missed")] == [1, 0]
    assert float(rows["shifted"]["centroid_shift_mm"]) == pytest.approx(3, abs=0.4)
    assert scores.median("blob", "centroid_shift_mm") == pytest.approx(3, abs=0.4)  # the miss counts as far


def test_evaluate_scores_each_stage_of_a_saved_prior(phantom_days, phantom_prior):
    days = phantom_days.images[3:5], phantom_days.labels[3:5]
    scores = mreps.evaluate(*days, "prostate", prior=phantom_prior, jobs=1)
    assert [case for case, notes in scores.cases.notes.items() if "flattering" in str(notes)] == ["day04"]
    assert scores.stages("prostate") == ["fit", "start", "object", "atom", "result"]
    assert scores.median("prostate", stage="fit") > 0.95
    assert scores.median("prostate") > max(0.88, scores.median("prostate", stage="start"))
    last = scores.rows[-1]
    assert last["verdict"] == "good" and last["expected_dice"] == pytest.approx(last["dice"], abs=0.08)


@pytest.mark.usefixtures("brief_training")
def test_leave_one_out_can_start_from_the_true_fit(phantom_days, tmp_path):
    days = phantom_days.images[:2], phantom_days.labels[:2]
    scores = mreps.evaluate(*days, "prostate=2", start="fit", out=tmp_path)
    assert list(scores.cases) == ["day01", "day02"]
    assert scores.values("prostate", stage="start") == pytest.approx(scores.values("prostate", stage="fit"))
    assert {path.name for path in tmp_path.iterdir()} == {"evaluation.csv", "evaluation.html"}
    assert "ROC" in (tmp_path / "evaluation.html").read_text(encoding="utf-8")


def test_compare_takes_manifests(tmp_path):
    clinic.save(tmp_path / "mask.nii", clinic.ellipsoid())
    (tmp_path / "cases.csv").write_text("case,mask:blob\nx,mask.nii\ny,mask.nii\n")
    scores = mreps.compare(tmp_path / "cases.csv", tmp_path / "cases.csv", "blob", jobs=1)
    assert [(row["case"], row["dice"]) for row in scores.rows] == [("x", 1), ("y", 1)]
