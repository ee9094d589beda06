import csv

import numpy as np
import pytest
from support import clinic, jobs
from support.verbs import blobs, run, stamps

import mreps
from mreps.workflows import fit as fitting


@pytest.fixture(scope="module")
def labels(tmp_path_factory):
    return blobs(tmp_path_factory.mktemp("labels"), 3)


@pytest.fixture(scope="module")
def alone(labels):
    return mreps.fit(labels, "blob=1", jobs=1)


def assert_same(fits, others):
    assert list(fits) == list(others)
    for case in fits:
        np.testing.assert_allclose(fits[case]["blob"].model.tips, others[case]["blob"].model.tips, atol=1e-6)


def test_processes_give_the_same_fits_and_a_second_run_redoes_nothing(labels, alone, tmp_path, monkeypatch):
    assert_same(mreps.fit(labels, "blob=1", out=tmp_path, jobs=2), alone)
    rows = list(csv.DictReader((tmp_path / "fits.csv").read_text().splitlines()))
    assert [(row["case"], float(row["dice"]) > 0.95) for row in rows] == [
        (f"case{n}", True) for n in range(3)
    ]
    assert {"blob.mrep.json", "blob.vtp", "blob.spokes.vtp", "report.json"} <= {
        path.name for path in (tmp_path / "case0").iterdir()
    }
    before = stamps(tmp_path / "case0")
    monkeypatch.delattr(fitting, "fit_population")
    assert_same(mreps.fit(labels, "blob=1", out=tmp_path, jobs=1), alone)
    assert stamps(tmp_path / "case0") == before


def test_a_cluster_gives_the_same_fits_when_a_worker_is_killed_midway(labels, alone, tmp_path):
    with jobs.dask_cluster(tmp_path) as (address, (_, *workers)):

        def progress(fraction, message):
            if fraction > 0.4:
                workers[0].kill()

        assert_same(
            mreps.fit(labels, "blob=1", out=tmp_path / "out", scheduler=address, progress=progress), alone
        )
        assert workers[0].poll() is not None


def test_an_interrupted_population_goes_on_to_the_same_fits(labels, alone, tmp_path):
    def interrupt(fraction, message):
        if fraction > 0.7:
            raise mreps.Cancelled

    with pytest.raises(mreps.Cancelled):
        mreps.fit(labels, "blob=1", out=tmp_path, jobs=1, progress=interrupt)
    kept, seen = stamps(tmp_path), []
    fits = mreps.fit(
        labels, "blob=1", out=tmp_path, jobs=1, progress=lambda *_: seen.append(stamps(tmp_path))
    )
    assert_same(fits, alone)
    assert kept
    assert kept.items() <= max(seen, key=len).items()
    assert not list(tmp_path.glob(".*"))


def test_a_bad_case_costs_only_itself_and_names_stay_text(tmp_path, capsys):
    clinic.save(tmp_path / "labels" / "=1+1.nii.gz", clinic.ellipsoid())
    (tmp_path / "labels" / "broken.nii.gz").write_bytes(b"\x1f\x8b not an image")
    out = tmp_path / "out"
    code, _, errors = run(capsys, "fit", tmp_path / "labels", "--organ", "../x=1", "--out", out, "--jobs", 1)
    assert code == 2
    assert "failed: broken: " in errors
    assert {path.name for path in out.iterdir()} == {"=1+1", "fits.csv"}
    assert len(list((out / "=1+1").glob("*x.mrep.json"))) == 1
    assert (out / "fits.csv").read_text().splitlines()[1].startswith("'=1+1,../x,")


def test_a_fit_of_other_labels_or_another_organ_replaces_none_unasked(labels, tmp_path):
    mreps.fit({"a": labels / "case0.nii.gz"}, "blob=1", out=tmp_path)
    before, other = stamps(tmp_path), {"a": labels / "case1.nii.gz"}
    with pytest.raises(mreps.Occupied, match="not known to be of these labels"):
        mreps.fit(other, "blob=1", out=tmp_path)
    with pytest.raises(mreps.Occupied, match="fit of the blob"):
        mreps.fit({"a": labels / "case0.nii.gz"}, "lump=1", out=tmp_path)
    assert stamps(tmp_path) == before
    table = (tmp_path / "fits.csv").read_bytes()
    mreps.fit(other, "lump=1", out=tmp_path, overwrite=True)
    assert [path.name for path in tmp_path.glob("a/*.mrep.json")] == ["lump.mrep.json"]
    assert (tmp_path / "kept-1-fits.csv").read_bytes() == table


def test_results_never_go_among_the_inputs(tmp_path):
    clinic.save(tmp_path / "a" / "blob.nii.gz", clinic.ellipsoid())
    with pytest.raises(mreps.InputError, match="among the inputs"):
        mreps.fit(tmp_path / "a", "blob", out=tmp_path)
