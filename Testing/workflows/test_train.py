import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from support import clinic
from support.verbs import linked, run

import mreps
from mreps.imaging.transforms import affine
from mreps.io.images.scans import read_scan
from mreps.training.framing import without_cases
from mreps.workflows import train as training

pytestmark = pytest.mark.usefixtures("brief_training")


@cache
def first_days_prior(image, labels):
    return mreps.train(image, labels, "prostate=2")


@pytest.fixture
def prior_file(phantom_days, tmp_path):
    first_days_prior(phantom_days.images[0], phantom_days.labels[0]).save(tmp_path / "p.mprior")
    return tmp_path / "p.mprior"


def scans_in(path):
    return len(mreps.load_prior(path).cohort.samples)


def test_a_day_is_added_once_and_can_be_taken_out(prior_file, phantom_days, capsys):
    day = phantom_days.images[1], phantom_days.labels[1]
    assert run(capsys, "train", *day, "--add-to", prior_file)[0] == 0
    grown = mreps.load_prior(prior_file)
    assert len(grown.cohort.samples) == 2
    assert mreps.train(*day, add_to=grown).digest == grown.digest
    assert run(capsys, "forget", prior_file, day[0])[0] == 0
    assert [sample.digest for sample in mreps.load_prior(prior_file).cohort.samples] == [
        grown.cohort.samples[0].digest
    ]


def test_the_earlier_prior_survives_a_failed_update(prior_file, phantom_days, tmp_path, capsys):
    before = prior_file.read_bytes()
    images = linked(tmp_path / "images", phantom_days.images[1:2])
    (images / "day03.nii.gz").write_bytes(phantom_days.images[2].read_bytes()[:5000])
    labels = linked(tmp_path / "labels", phantom_days.labels[1:3])
    code, _, errors = run(capsys, "train", images, labels, "--add-to", prior_file)
    assert (code, prior_file.read_bytes()) == (2, before)
    assert "day03" in errors


def test_a_prior_is_replaced_unasked_only_by_one_that_has_all_its_labels(prior_file, phantom_days, tmp_path):
    images, labels, before = phantom_days.images, phantom_days.labels, prior_file.read_bytes()
    for given, cause in (
        ((images[1], labels[1], "prostate=2"), "holds 1 scan that"),
        ((images[0], labels[0], "rectum=3"), "prior of the prostate"),
        ((images[0], labels[1], "prostate=2"), "other labels of 1 scan"),
    ):
        with pytest.raises(mreps.Occupied, match=f"{cause}.*--overwrite"):
            mreps.train(*given, out=prior_file)
    assert (prior_file.read_bytes(), list(tmp_path.iterdir())) == (before, [prior_file])
    prior_file.chmod(0o600)
    mode = prior_file.stat().st_mode
    both = mreps.train(images[:2], labels[:2], "prostate=2", out=prior_file)
    assert (scans_in(prior_file), prior_file.stat().st_mode) == (2, mode)

    (tmp_path / "mine.mprior").write_text("mine")
    with pytest.raises(mreps.Occupied, match="could not be made again"):
        mreps.forget(both, number=1, out=tmp_path / "mine.mprior")
    with pytest.raises(mreps.Occupied, match="could not be made again"):
        mreps.train(images[0], labels[0], add_to=both, out=tmp_path / "mine.mprior")
    mreps.forget(both, number=1, out=tmp_path / "mine.mprior", overwrite=True)
    assert scans_in(tmp_path / "mine.mprior") == 1


def test_two_updates_at_once_lose_no_scan(prior_file, phantom_days):
    def add(day):
        mreps.train(phantom_days.images[day], phantom_days.labels[day], add_to=prior_file, out=prior_file)

    with ThreadPoolExecutor() as threads:
        list(threads.map(add, (1, 2)))
    assert scans_in(prior_file) == 3


def test_a_result_is_added_only_as_reviewed(prior_file, phantom_days, tmp_path):
    image = phantom_days.images[1]
    folder = mreps.segment(image, prior_file, out=tmp_path / "out").only.folder
    with pytest.raises(mreps.InputError, match="day02 are results of mreps.*--reviewed"):
        mreps.train(image, folder, add_to=prior_file)
    assert len(mreps.train(image, folder, add_to=prior_file, reviewed=True).cohort.samples) == 2


def test_labels_off_their_image_are_named_before_the_work_and_cost_only_their_case(
    phantom_days, tmp_path, capsys
):
    images = linked(tmp_path / "images", phantom_days.images[:2])
    labels = linked(tmp_path / "labels", phantom_days.labels[:1])
    far = read_scan(phantom_days.labels[1]).image.transformed(affine(shift=[0, 0, 900]))
    clinic.save(labels / "day02.nii.gz", far)
    code, _, errors = run(
        capsys, "train", images, labels, "--organ", "prostate=2", "--out", tmp_path / "p.mprior"
    )
    assert code == 2
    assert errors.startswith("failed: day02: ")
    assert "do not overlap" in errors.splitlines()[0]
    assert scans_in(tmp_path / "p.mprior") == 1


def test_an_interrupted_training_goes_on_to_the_same_prior(phantom_days, tmp_path):
    days = phantom_days.images[:2], phantom_days.labels[:2], "prostate=2"

    def interrupt(fraction, message):
        if fraction > 0.7:
            raise mreps.Cancelled

    with pytest.raises(mreps.Cancelled):
        mreps.train(*days, out=tmp_path / "p.mprior", progress=interrupt)
    assert not (tmp_path / "p.mprior").exists()
    assert list(tmp_path.glob(".p.mprior.unfinished/*"))
    assert mreps.train(*days, out=tmp_path / "p.mprior").digest == mreps.train(*days).digest
    assert [path.name for path in tmp_path.iterdir()] == ["p.mprior"]


def test_an_organ_that_no_case_has_is_refused_with_what_there_is(phantom_days, tmp_path, monkeypatch):
    monkeypatch.delattr(training, "fitted_cases")
    with pytest.raises(mreps.InputError, match="No case has the liver.*label values 1, 2, 3"):
        mreps.train(phantom_days.images[:2], phantom_days.labels[:2], ["bladder=1", "liver=9"])


def test_a_prior_never_replaces_another_kind_of_file(phantom_days, tmp_path):
    image = shutil.copy(phantom_days.images[0], tmp_path)
    with pytest.raises(mreps.InputError, match="ends in .mprior"):
        mreps.train(image, phantom_days.labels[0], "prostate=2", out=image)


def test_adding_a_day_tells_what_was_mended_or_left_out(prior_file, phantom_days, tmp_path, capsys):
    labels = read_scan(phantom_days.labels[1]).image
    specked = labels.array.copy()
    specked[5, 5, 5] = 2
    clinic.save(tmp_path / "day02.nii.gz", labels.with_array(specked))
    words = "train", phantom_days.images[1], tmp_path / "day02.nii.gz", "--add-to", prior_file
    assert "day02: prostate: 1 stray voxels" in run(capsys, *words)[2]
    assert "day02: The prior has this scan already" in run(capsys, *words)[2]


def test_an_unknown_figure_is_refused(phantom_days):
    with pytest.raises(mreps.InputError, match="no figure 'ball'"):
        mreps.train(phantom_days.images[0], phantom_days.labels[0], "prostate=2", figure="ball")


@pytest.fixture
def swapped(phantom_days, tmp_path):
    """Day 5's labels, with the bladder's and the prostate's exchanged."""
    labels = read_scan(phantom_days.labels[4]).image
    exchanged = np.array([0, 2, 1, 3], np.uint8)[labels.array]
    return clinic.save(tmp_path / "labels" / "day05.nii.gz", labels.with_array(exchanged))


def test_a_day_with_swapped_labels_is_named_and_left_out_unless_it_is_to_be_kept(
    phantom_prior_file, phantom_days, swapped, tmp_path, capsys
):
    file = shutil.copy(phantom_prior_file, tmp_path / "p.mprior")
    images = linked(tmp_path / "images", phantom_days.images[4:])
    shutil.copy(phantom_days.labels[5], swapped.parent)
    code, _, errors = run(capsys, "train", images, swapped.parent, "--add-to", file)
    (failure,) = (line for line in errors.splitlines() if line.startswith("failed:"))
    assert (code, scans_in(file)) == (2, 5)
    assert failure.startswith("failed: day05: ") and "--keep-labels" in failure
    assert run(capsys, "train", images, swapped.parent, "--add-to", file, "--keep-labels")[0] == 0
    assert scans_in(file) == 6


def test_a_training_that_leaves_a_case_out_can_be_run_again(
    phantom_days, phantom_prior, tmp_path, capsys, monkeypatch
):
    def doubting_the_second(cohort, *, rejected, **_):
        if rejected:
            rejected(1, "Its label is shifted.")
        return replace(phantom_prior, cohort=without_cases(cohort, [1]) if rejected else cohort)

    monkeypatch.setattr(training, "build_prior", doubting_the_second)
    images = linked(tmp_path / "images", phantom_days.images[:2])
    labels = linked(tmp_path / "labels", phantom_days.labels[:2])
    words = "train", images, labels, "--organ", "prostate=2", "--out", tmp_path / "p.mprior"
    for _ in range(2):
        code, said, errors = run(capsys, *words)
        assert code == 2 and "from 1 scan" in said
        assert "failed: day02: Its label is shifted." in errors.splitlines()
    assert run(capsys, *words, "--keep-labels")[0] == 0
    assert scans_in(tmp_path / "p.mprior") == 2


def test_a_scan_listed_twice_is_learned_once_and_is_no_failure(phantom_days, tmp_path, capsys):
    images, labels = (
        linked(tmp_path / kind, {"a.nii.gz": files[0], "b.nii.gz": files[0]})
        for kind, files in vars(phantom_days).items()
    )
    code, said, errors = run(
        capsys, "train", images, labels, "--organ", "prostate=2", "--out", tmp_path / "p.mprior"
    )
    assert code == 0 and "from 1 scan" in said
    assert "note: b: This scan is among the cases already" in errors
