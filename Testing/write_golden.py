"""Write the small files of today's format version to Testing/io/golden, with what each part says.

    python Testing/write_golden.py

Run it only while that version is unreleased. After a release, a failing `test_stored_meanings.py` means that
users' files would be misread: raise the format's version, add a step to `io/stored/upgrades`, and run this.
"""

import json
import shutil
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
from support import clinic

import mreps
from mreps.appearance.evidence import Estimate
from mreps.appearance.learned import training
from mreps.appearance.surround import Surround
from mreps.imaging.volume import Volume
from mreps.io.stored.prior_file import PRIOR, read_prior
from mreps.io.stored.results import read_result
from mreps.phantoms.pelvis import COARSE, pelvis_day
from mreps.uncertainty.features import features_of
from mreps.uncertainty.patches import find_patches
from mreps.uncertainty.risk import REASONS

GOLDEN = Path(__file__).parent / "io/golden"
TODAY = GOLDEN / f"version-{PRIOR.version}"
GRID = clinic.grid_round(spacing=(2, 2, 2), reach=28)
SMALL = {
    "mreps.appearance.learned.training.COPIES": 2,
    "mreps.appearance.learned.training.FIRST": replace(training.FIRST, hidden=(32, 16, 16)),
    "mreps.appearance.learned.training.LATER": replace(training.LATER, hidden=(32, 16)),
    "mreps.training.networks.STEPS": 250,
    "mreps.training.networks.LOCALISER_STEPS": 500,
    "mreps.alignment.frame.OVERVIEW_VOXELS": 20,
    "mreps.alignment.localiser.HIDDEN": (32, 16),
    "mreps.shape.space.OBJECT_MODES": 12,
}


def case(seed):
    rng = np.random.default_rng(seed)
    mask = clinic.ellipsoid(GRID, radii=clinic.RADII * rng.uniform(0.9, 1.1, 3))
    image = np.rint(200 + 100 * mask.array + rng.normal(0, 10, GRID.shape)).astype(np.int16)
    return Volume(image, GRID.index_to_world), mask


def readings(folder):
    """Return what each stored part says by itself. No stage runs, so the search is free to change."""
    found = dict(result_readings(read_result(folder / "result")))
    for name in "prior", "patient":
        found |= {
            f"{name}: {part}": said for part, said in prior_readings(read_prior(folder / f"{name}.mprior"))
        }
    return found


def prior_readings(prior):
    """Ask each part about the prior's first case, from the mean shapes."""
    sample, appearance = prior.cohort.samples[0], prior.appearance
    placement = prior.frame.place(sample.scan, training=True)
    yield "alignment", [*placement.prior_to_scan.ravel(), 10 * placement.score]
    source = appearance.source(sample.scan.transformed(sample.scan_to_prior))
    estimates = {name: Estimate(organ.shape.mean) for name, organ in prior.organs.items()}
    spreads = {name: organ.spread_mm for name, organ in prior.organs.items()}
    passes = [*appearance.passes("auto", spreads), appearance.passes("quantiles", spreads)[0]]
    said = [ask(source, estimates, list(estimates)) for one in passes for ask in one.evaluations]
    for name, organ in prior.organs.items():
        mean, chart, evidence = organ.shape.mean, organ.shape.chart, [each[name] for each in said]
        tips, change = mean.tips[::12], 0.3 * np.sin(np.arange(chart.dimension))
        for number, one in enumerate(evidence):
            match = "quantiles" if one is evidence[-1] else f"match {number}"
            yield f"{name}, {match}", [*one.depth.sample(tips), *one.sd_at(tips)]
        yield f"{name}, chart", chart.exp(change).tips[::12].ravel().tolist()
        yield (
            f"{name}, costs",
            [10 * np.log(change @ one.precision @ change) for one in (organ.space, organ.residues)],
        )
        depth, spacing = evidence[0].depth, appearance.spacing_mm
        features = features_of(mean.implied, depth, evidence[:-1], depth, None, source.scan.grid, spacing)
        yield f"{name}, doubt", (10 * organ.doubt.risk(features, spacing).median_mm[::200]).tolist()
        surround = Surround.of(source, depth)
        yield f"{name}, norms", [*np.nan_to_num(10 * (surround.profiles - organ.norms.profiles)).ravel()]


def result_readings(result):
    organ = result.organs["organ"]
    yield "result: doubt", (100 * organ.doubt[::100]).tolist()
    yield "result: depth", organ.depth.sample(organ.model.hubs).tolist()
    yield "result: boundary", organ.model.implied.vertices[::100].ravel().tolist()
    yield "result: verdict", [organ.verdict.grade, organ.verdict.reason]
    for code in range(len(REASONS)):
        risk = replace(organ.risk, reasons=np.full_like(organ.risk.reasons, code), notable_mm=0)
        yield f"result: reason {code}", [find_patches(organ.surface, risk, 0.01)[0].reason]


def write(folder):
    (images, labels), image = zip(*map(case, (0, 1, 3)), strict=True), case(2)[0]
    prior = mreps.train(
        list(images), list(labels), "organ", modality="mr", out=folder / "prior.mprior", jobs=1
    )
    found = mreps.segment({"result": image}, prior, jobs=1).only
    mreps.edit(found, image, "organ", points=[clinic.CENTRE - [0, 0, 11]], out=folder)
    for overview in folder.glob("*results.*"):
        overview.unlink()
    day = pelvis_day(1, spacing=COARSE)
    mreps.train(day.scan, day.labels, {"bladder": 1, "prostate": 2}, out=folder / "patient.mprior", jobs=1)


def write_readings(folder):
    rounded = {
        part: [one if isinstance(one, str) else round(float(one), 3) for one in said]
        for part, said in readings(folder).items()
    }
    lines = (f"{json.dumps(part)}: {json.dumps(said)}" for part, said in rounded.items())
    (folder / "readings.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    shutil.rmtree(TODAY, ignore_errors=True)
    with ExitStack() as stack:
        for setting in SMALL.items():
            stack.enter_context(patch(*setting))
        write(TODAY)
    write_readings(TODAY)
