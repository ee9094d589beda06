"""Priors that can be published."""

import json
import zipfile
from dataclasses import replace

import numpy as np
import pytest
from support import clinic
from support.verbs import run
from write_golden import SMALL, TODAY, case

import mreps
from mreps.alignment.frame import choose_frame
from mreps.imaging.marks import Landmarks
from mreps.imaging.masks import points_in
from mreps.imaging.transforms import apply
from mreps.io.stored.prior_file import read_prior
from mreps.radiotherapy.structures import Structure, StructureSet
from mreps.workflows.priors import Summary

NAMES = ("top", "left", "front")


@pytest.fixture(scope="module")
def population():
    """The stored prior of three scans, with three more that lie elsewhere and have landmarks, as all do."""
    prior = read_prior(TODAY / "prior.mprior")
    samples = tuple(
        replace(
            one,
            digest=one.digest if at < 3 else f"{at:024}",
            landmarks=Landmarks(NAMES, 9 * np.eye(3) + at, np.ones(3)).transformed(one.prior_to_scan),
            scan=replace(one.scan, frame="a" * 24),
        )
        for at, one in enumerate(2 * prior.cohort.samples)
    )
    frame = replace(prior.frame, landmarks=samples[0].landmarks, references={"a" * 24: np.eye(4)})
    plan = StructureSet(
        (Structure("PTV", 1, surface=clinic.ellipsoid_surface()),), samples[0].digest, np.eye(4)
    )
    return replace(prior, cohort=replace(prior.cohort, frame=frame, samples=samples), plan=plan)


@pytest.fixture(scope="module")
def public(population, tmp_path_factory):
    file = tmp_path_factory.mktemp("shared") / "public.mprior"
    mreps.share(population, out=file, description="Müller's <b>eggs\x1b[2J", licence="CC-BY-4.0")
    return file


def test_nothing_of_one_scan_is_left(population, public):
    with zipfile.ZipFile(public) as archive:
        text = archive.read("record.json").decode()
        arrays = [np.load(archive.open(name)) for name in archive.namelist() if name.endswith(".npy")]
    tags = set()
    json.loads(text, object_hook=lambda part: tags.add(part["$"]))
    assert tags.isdisjoint(
        {"volume", "scan", "sample", "label", "fit", "trial", "probes", "patient template", "surface"}
    )
    assert not any(word in text for word in ("a" * 24, *(one.digest for one in population.cohort.samples)))
    assert not any(
        array.dtype == bool or array.size > 8**3 and min(array.shape) > 16 and array.ndim > 2
        for array in arrays
    )
    assert read_prior(public).frame.landmarks.points == pytest.approx(9 * np.eye(3) + 2.5)


def test_it_segments_as_the_prior_does(population, public):
    first, second = (mreps.segment(case(2)[0], prior).only for prior in (population, public))
    assert np.array_equal(first.masks["organ"].array, second.masks["organ"].array)
    assert first.organs["organ"].verdict == second.organs["organ"].verdict


def test_a_template_of_one_scan_gives_way_to_the_mean_of_all_or_to_a_localiser(population, monkeypatch):
    first, *others = population.cohort.samples
    image, spot = first.scan.image, clinic.CENTRE + [0, 0, 20]
    marked = np.where(np.linalg.norm(clinic.centres(image.grid) - spot, axis=-1) < 6, 300, image.array)
    first = replace(first, scan=mreps.Scan((image.with_array(marked),)))
    scan, mask = (one.transformed(first.scan_to_prior) for one in (first.scan, first.labels["organ"].mask))
    frame = choose_frame([scan], [points_in(mask)], align="image")
    prior = replace(population, cohort=replace(population.cohort, frame=frame, samples=(first, *others)))
    copy, places = mreps.share(prior), apply(first.scan_to_prior, np.array([spot, spot - [0, 0, 40]]))
    own, mean = (np.ptp(one.frame.atlas.anatomy.overview.sample(places)) for one in (prior, copy))
    assert mean < 0.25 * own, "a spot of one scan in six fades"
    image, truth = case(2)
    before, after = (
        clinic.dice(mreps.segment(image, one).only.masks["organ"].array, truth.array) for one in (prior, copy)
    )
    assert after > before - 0.005
    loose = replace(prior.cohort, frame=replace(frame, scores={first.digest: 0.35}))
    for setting in SMALL.items():
        monkeypatch.setattr(*setting)
    copy = mreps.share(replace(prior, cohort=loose), jobs=1)
    assert (copy.frame.method, copy.frame.atlas, copy.digest) == ("localiser", None, prior.digest)
    assert clinic.dice(mreps.segment(image, copy).only.masks["organ"].array, truth.array) > before - 0.005


def test_info_and_the_panel_tell_the_description_the_licence_and_the_accuracy(population, public):
    (trial,) = population.organs["organ"].trials
    for text in mreps.info(public), Summary.of(read_prior(public)).text:
        assert "Müller's <b>eggs [2J" in text and "Licence: CC-BY-4.0" in text and "from 6 " in text
        assert f"median Dice {trial.dice:.3f} on 1 held-out case" in text


def test_it_says_why_it_cannot_be_added_to(public):
    image, labels = case(2)
    for verb in (
        lambda: mreps.train(image, labels, add_to=public),
        lambda: mreps.forget(public, number=1),
        lambda: mreps.study(public),
        lambda: mreps.share(public),
    ):
        with pytest.raises(mreps.InputError, match="shared prior. It holds none of its training scans"):
            verb()


def test_one_patient_and_a_few_scans_are_refused(population):
    digests = tuple(one.digest for one in population.cohort.samples)
    for change in {"one_patient": True}, {"strangers": digests[:2]}:
        cohort = replace(population.cohort, frame=replace(population.frame, **change))
        with pytest.raises(mreps.InputError, match="one patient's"):
            mreps.share(replace(population, cohort=cohort))
    with pytest.raises(mreps.InputError, match="from 3 scans.*5 or more"):
        mreps.share(TODAY / "prior.mprior")


def test_the_command_replaces_only_an_earlier_copy(population, tmp_path, capsys):
    source, other, out = (tmp_path / f"{name}.mprior" for name in ("source", "other", "out"))
    for file in source, other:
        population.save(file)
    before = source.read_bytes()
    assert run(capsys, "share", source, "--out", source, "--overwrite")[0] == 2
    assert run(capsys, "share", source, "--out", other)[0] == 2
    assert source.read_bytes() == other.read_bytes() == before
    for licence in "MIT", "CC0":
        code, text, _ = run(capsys, "share", source, "--out", out, "--licence", licence)
        assert code == 0 and f"Licence: {licence}" in text and "Description: none given" in text
