"""Files that a released version wrote must still be read.

Each folder in `golden` holds a prior and a result of one format version. To add one, run

    MREPS_WRITE_GOLDEN=1 pytest Testing/io/test_stored_formats.py

and commit it. Never rewrite a released one: give a new field a default, or raise the version.
"""

import os
import zipfile
from pathlib import Path

import numpy as np
import pytest
from support import clinic
from support.clinic import Organ

import mreps
from mreps.imaging.volume import Volume
from mreps.io.labels.masks import read_masks
from mreps.io.names import case_name
from mreps.io.stored.mrep_file import read_mrep
from mreps.io.stored.prior_file import PRIOR, write_prior
from mreps.io.stored.results import read_result

GOLDEN = Path(__file__).with_name("golden")
GRID = clinic.grid_round(spacing=(2, 2, 2), reach=28)


def case(seed):
    rng = np.random.default_rng(seed)
    mask = clinic.ellipsoid(GRID, radii=clinic.RADII * rng.uniform(0.9, 1.1, 3))
    return Volume(
        np.rint(200 + 100 * mask.array + rng.normal(0, 10, GRID.shape)).astype(np.int16), GRID.matrix
    ), mask


def write_sample(folder):
    (images, labels), image = zip(case(0), case(1), strict=True), case(2)[0]
    prior = mreps.train(list(images), list(labels), "organ", align="centre", modality="mr", jobs=1)
    write_prior(folder / "prior.mprior", prior)
    found = mreps.segment({"result": image}, prior).only
    mreps.edit(found, image, "organ", prior=prior, points=[clinic.CENTRE - [0, 0, 11]], out=folder)


def folders():
    new = [GOLDEN / f"version-{PRIOR.version}"] if os.environ.get("MREPS_WRITE_GOLDEN") else []
    return sorted({*GOLDEN.glob("version-*"), *new})


@pytest.mark.parametrize("folder", folders(), ids=lambda folder: folder.name)
def test_a_stored_prior_segments_and_a_stored_result_can_be_edited(folder):
    if not folder.exists():
        write_sample(folder)
    image, truth = case(2)
    prior, result = mreps.load_prior(folder / "prior.mprior"), read_result(folder / "result")
    assert clinic.dice(mreps.segment(image, prior).only.masks["organ"].array, truth.array) > 0.93
    saved = read_masks(folder / "result", [Organ("organ")])["organ"]
    assert clinic.dice(result.masks(GRID)["organ"].array, saved.array) > 0.999
    assert np.array_equal(
        read_mrep(folder / "result/organ.mrep.json").tips, result.organs["organ"].model.tips
    )
    edited = mreps.edit(folder / "result", image, "organ", prior=prior, points=[clinic.CENTRE + [0, -15, 0]])
    assert len(edited.organs["organ"].edits) == 2


def test_a_prior_holds_no_case_names(phantom_prior_file, phantom_days):
    name = case_name(phantom_days.images[0]).encode()
    with zipfile.ZipFile(phantom_prior_file) as archive:
        assert not any(name in archive.read(member) for member in archive.namelist())
