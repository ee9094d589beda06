import csv

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support.shapes import plain, shaken
from support.verbs import run
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkIOXML import vtkXMLPolyDataReader

import mreps
from mreps.imaging.transforms import affine
from mreps.io.stored.mrep_file import write_mrep
from mreps.medial.figure import Figure
from mreps.shape.differences import Samples
from mreps.shape.regression import Design

FIGURE = Figure("slab", 7, 5)
DENTED = 17  # the middle atom


def population(count, depth_mm):
    """Slabs in poses of their own, but the first. In every second one, one atom is thinner."""
    turns, models = Rotation.random(count, random_state=0).as_matrix(), []
    for case in range(count):
        model = shaken(plain(FIGURE), 0.1, seed=case)
        lengths = model.lengths - case % 2 * depth_mm * (np.arange(FIGURE.lengths) == DENTED)
        model = mreps.MRep(FIGURE, model.hubs, model.directions, lengths)
        models.append(model.transformed(affine(turns[case], 30 * turns[case][0])) if case else model)
    return models


def test_a_dent_is_found_in_its_place_with_its_depth(tmp_path, capsys):
    lines = ["Cohort A;;", "case;<b>group;age"]
    for case, model in enumerate(population(16, 1.0)):
        write_mrep(tmp_path / "fits" / f"c{case:02}" / "blob.mrep.json", model, "blob")
        lines.append(f"c{case:02};{('control', 'patient')[case % 2]};{50 + case * 7 % 11},5")
    (tmp_path / "c.csv").write_text("\n".join(lines))
    words = "--covariates", tmp_path / "c.csv", "--test", "<b>group + age", "--out", tmp_path / "out"
    assert run(capsys, "study", tmp_path / "fits", *words)[0] == 0

    table = csv.DictReader((tmp_path / "out" / "tests.csv").read_text().splitlines())
    rows = {(row["term"], row["measure"]): row for row in table}
    assert float(rows["<b>group", "shape"]["p"]) < 0.01 and float(rows["age", "shape"]["p"]) > 0.05
    for measure, effect in ("displacement_map_mm", -1), ("thickness_map_mm", -2):
        row = rows["<b>group", measure]
        assert row["contrast"] == "patient minus control" and float(row["p"]) < 0.001
        assert float(row["effect"]) == pytest.approx(effect, rel=0.2)
        assert np.hypot(float(row["peak_x"]), float(row["peak_y"])) < 2

    reader = vtkXMLPolyDataReader()
    reader.SetFileName(str(tmp_path / "out" / "maps" / "blob.%3Cb%3Egroup.vtp"))
    reader.Update()
    places, arrays = reader.GetOutput().GetPoints().GetData(), reader.GetOutput().GetPointData()
    found = vtk_to_numpy(places)[vtk_to_numpy(arrays.GetArray("displacement_p")) <= 0.05]
    assert len(found) > 10 and np.abs(found[:, :2]).max() < 10
    page = (tmp_path / "out" / "tests.html").read_text(encoding="utf-8")
    assert page.count("<img") == 4 and "&lt;b&gt;group" in page and "<b>group" not in page


def test_shuffled_groups_raise_one_alarm_in_twenty(monkeypatch):
    monkeypatch.setattr("mreps.shape.regression.PERMUTATIONS", 39)
    samples, rng, alarms = Samples.of(population(16, 0)), np.random.default_rng(0), []
    for seed in range(400):
        design = Design.of({"group": rng.permutation(list("ab" * 8)).tolist()})
        alarms.append(
            [row["p"] <= 0.0501 for row in samples.difference(design, design.terms[0], seed).rows()]
        )
    assert np.mean(alarms, axis=0) == pytest.approx([0.05] * 5, abs=0.03)


def test_a_segmentations_own_boundary_is_measured():
    model = plain(FIGURE)
    samples = Samples.of([model, model], [None, model.surface.offset(np.full(len(model.surface.areas), 0.4))])
    assert np.median(np.diff(samples.maps["displacement"], axis=0)) == pytest.approx(0.4, abs=0.02)


def test_covariates_may_be_values_and_need_a_test(tmp_path):
    models = dict(zip("abcdef", ({"blob": model} for model in population(6, 0)), strict=True))
    known = {case: {"mL": organs["blob"].surface.volume_mm3 / 1000} for case, organs in models.items()}
    found = mreps.study(models, covariates=known, test="ml").differences["blob"]["mL"]
    assert found.totals["volume_ml"][0] == pytest.approx(1)
    for wrong in {"covariates": known}, {"test": "mL"}, {"covariates": known, "test": "mL +"}:
        with pytest.raises(mreps.InputError, match="needs both"):
            mreps.study(models, out=tmp_path / "out", **wrong)
    assert not (tmp_path / "out").exists()
