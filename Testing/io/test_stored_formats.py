"""Files that a released version wrote must still be read. Never rewrite a released folder of `golden`."""

import json
import shutil
import zipfile

import numpy as np
import pytest
from support import clinic
from support.clinic import Organ
from support.results import heights
from support.verbs import run
from write_golden import GOLDEN, GRID, case

import mreps
from mreps.imaging.depths import surface_of
from mreps.imaging.transforms import affine
from mreps.imaging.volume import Volume
from mreps.io.images.scans import read_scan
from mreps.io.labels.masks import read_masks
from mreps.io.names import case_name
from mreps.io.stored.mrep_file import read_mrep
from mreps.io.stored.prior_file import PRIOR, Outdated, read_prior
from mreps.io.stored.results import read_fits, read_result
from mreps.io.stored.upgrades.priors_1 import pasted
from mreps.segmentation.ends import trimmed

FIRST = GOLDEN / "version-1"


def rewritten(source, target, change):
    """Copy an archive, with `change` called on its tree."""
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w") as new:
        change(tree := json.loads(old.read("record.json")))
        for name in old.namelist():
            new.writestr(name, json.dumps(tree) if name == "record.json" else old.read(name))
    return target


@pytest.mark.parametrize("version", range(1, PRIOR.version + 1))
def test_a_stored_prior_segments_and_a_stored_result_can_be_edited(version, brief_training):
    folder, (image, truth) = GOLDEN / f"version-{version}", case(2)
    prior, result = mreps.load_prior(folder / "prior.mprior"), read_result(folder / "result")
    assert clinic.dice(mreps.segment(image, prior).only.masks["organ"].array, truth.array) > 0.93
    saved = read_masks(folder / "result", [Organ("organ")])["organ"]
    assert np.array_equal(result.masks(GRID)["organ"].array, saved.array)
    assert np.array_equal(
        read_mrep(folder / "result/organ.mrep.json").tips, result.organs["organ"].model.tips
    )
    edited = mreps.edit(folder / "result", image, "organ", prior=prior, points=[clinic.CENTRE + [0, -15, 0]])
    assert len(edited.organs["organ"].edits) == 2


def test_a_first_result_keeps_its_masks_measures_doubt_and_marks():
    result, report = read_result(FIRST / "pelvis"), json.loads((FIRST / "pelvis/report.json").read_text())
    assert result.organs["rectum"].planes and result.overlapping == ()
    for name, then in report["organs"].items():
        organ, saved = result.organs[name], read_masks(FIRST / "pelvis", [Organ(name)])[name]
        assert np.array_equal(result.masks(saved.grid)[name].array, saved.array)
        assert organ.surface.volume_mm3 / 1000 == pytest.approx(then["volume_ml"], abs=1e-4)
        doubt = np.average(organ.doubt, weights=organ.surface.areas)
        assert doubt == pytest.approx(then["mean_doubt"], abs=1e-4)
        assert (len(organ.contours), len(organ.edits)) == (then["contours"], len(then["edits"]))
        assert organ.verdict.grade == "good"
        assert (
            np.median(np.abs(heights(organ, surface_of(trimmed(organ.depth, organ.planes)).vertices))) < 0.05
        )


def test_first_results_of_nested_organs_still_overlap(tmp_path):
    def doubled(tree):
        tree["organs"]["again"] = tree["organs"]["organ"]

    result = read_result(rewritten(FIRST / "result/result.mresult", tmp_path / "a.mresult", doubled))
    first, second = result.masks(GRID).values()
    assert first.array.any() and np.array_equal(first.array, second.array)


def test_first_fits_open():
    report = json.loads((FIRST / "fits/report.json").read_text())["organs"]
    volumes = {name: fit.model.surface.volume_mm3 / 1000 for name, fit in read_fits(FIRST / "fits").items()}
    assert volumes == pytest.approx({name: one["volume_ml"] for name, one in report.items()}, abs=1e-4)


@pytest.fixture
def trainings(monkeypatch):
    """Lists the cohorts that are retrained. Today's stored prior stands in for what would be learned."""
    cohorts, learned = [], read_prior(GOLDEN / f"version-{PRIOR.version}/prior.mprior")
    monkeypatch.setattr(
        "mreps.io.stored.prior_file.build_prior", lambda cohort, **_: cohorts.append(cohort) or learned
    )
    return cohorts


def test_a_first_prior_is_retrained_once_for_a_batch_and_only_to_segment(trainings, tmp_path, caplog):
    file = shutil.copy(FIRST / "prior.mprior", tmp_path)
    assert "mreps upgrade" in mreps.info(file) and len(mreps.study(file).cases) == 2
    mreps.edit(FIRST / "result", case(2)[0], "organ", prior=file, tolerance_mm=1)
    assert trainings == []
    assert len(mreps.segment([case(2)[0], case(4)[0]], file, jobs=1)) == 2
    assert len(trainings) == 1 and "mreps upgrade" in caplog.text
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [(FIRST / "prior.mprior").read_bytes()]


def test_upgrade_saves_a_prior_that_earlier_results_know(trainings, tmp_path, capsys):
    file, other = shutil.copy(FIRST / "prior.mprior", tmp_path), tmp_path / "mine.mprior"
    other.write_text("mine")
    assert run(capsys, "upgrade", file, "--out", other, "--jobs", 1)[0] == 2 and other.read_text() == "mine"
    for _ in range(2):
        assert run(capsys, "upgrade", file, "--jobs", 1)[0] == 0
    assert len(trainings) == 1 and isinstance(read_prior(file), mreps.Prior)
    assert read_prior(file).digest == read_result(FIRST / "result").prior_digest


def test_a_first_prior_of_one_patient_keeps_its_template_and_its_pool(shared, tmp_path):
    folder = shared / "released/1"
    prior = read_prior(folder / "pelvis.mprior")
    assert isinstance(prior, Outdated) and prior.digest == read_result(folder / "plain").prior_digest
    assert prior.cohort.frame.place(read_scan(folder / "day07.nii.gz")).same_patient
    assert [len(lenders) for lenders in prior.pool.values()] == [1, 1, 1]

    def population(tree):
        tree["cohort"]["frame"]["one_patient"] = False

    other = read_prior(rewritten(folder / "pelvis.mprior", tmp_path / "a.mprior", population))
    assert (prior.cohort.frame.method, other.cohort.frame.method) == ("bones", "image")


def test_regions_on_different_voxels_are_pasted_where_they_lie():
    def ramp(step, corner):
        matrix = affine(step * np.eye(3), np.array(corner, float))
        region = Volume(np.zeros((10, 10, 10)), matrix)
        return region.with_array((clinic.centres(region.grid) @ [1, 2, 3]).astype(np.float32))

    fine, coarse = ramp(1, (0, 0, 0)), ramp(2, (20.5, -3.5, 4.5))
    whole = pasted([fine.with_array(np.where(fine.array == 0, np.nan, fine.array)), coarse])
    assert np.isfinite(whole.array).all() and whole.grid.spacing == pytest.approx(1)
    for region in fine, coarse:
        points = clinic.centres(region.grid)[1:-1, 1:-1, 1:-1]
        assert whole.sample(points) == pytest.approx(points @ [1, 2, 3], abs=1e-3)


def test_a_prior_holds_no_case_names(phantom_prior_file, phantom_days):
    name = case_name(phantom_days.images[0]).encode()
    with zipfile.ZipFile(phantom_prior_file) as archive:
        assert not any(name in archive.read(member) for member in archive.namelist())
