"""How time and memory grow with the job."""

import csv
import statistics
from dataclasses import replace
from itertools import product

import numpy as np

from benchmarks.data import DataSet, padded
from benchmarks.sets import BRAIN
from benchmarks.timing import Row, command
from mreps.io.images.scans import read_scan, write_volume


def cases(bench):
    data, few = bench.population, 1 if bench.smoke else 7
    names = data.train[:few]

    def runs(copies):
        images, labels = bench.new(), bench.folder(data.files("labels", names), copies)
        for file, copy in product(data.files("images", names), range(copies)):
            image = read_scan(file).image  # each copy differs a little, or it would be learned once
            write_volume(
                images / f"{copy or ''}{file.name}", image.with_array(image.array + np.float32(copy / 64))
            )
        return _runs(bench, images, labels, data.options())

    yield from _growth(f"{10 * few} cases against {few}, {data.title}", runs(1), runs(10))


def voxels(bench):
    data = bench.days

    def runs(factor):
        folders = bench.new(), bench.new()
        for folder, kind, value in zip(folders, ("images", "labels"), (-1000, 0), strict=True):
            volume = read_scan(file := data.file(kind, data.train[0])).image
            shape = np.ceil(np.array(volume.grid.shape) * factor ** (1 / 3)).astype(int)
            write_volume(folder / file.name, padded(volume, shape, value))
        return _runs(bench, *folders, data.options())

    yield from _growth(f"padded to ten times the voxels, {data.title}", runs(1), runs(10))


def organs(bench):
    data = bench.days
    if bench.real:
        everything = replace(BRAIN, organs=tuple(BRAIN.index["labels"].values()), train=4)
        data = DataSet.of("brain", everything, "caudate_left")
    cases = bench.labelled(data, data.train)
    one, all_of_them = (_runs(bench, *cases, data.options(*names)) for names in ((), data.organs))
    yield from _growth(f"{len(data.organs)} organs against one, {data.title}", one, all_of_them)


def phantoms(bench):
    number, out = 4 if bench.smoke else 200, bench.new()
    run = command("fit", bench.ellipsoids(number), "--organ", "ellipsoid=1", "--out", out)
    fits = list(csv.DictReader((out / "fits.csv").read_text().splitlines()))
    work = f"Fit {number} bent, twisted and tapered ellipsoids"
    yield Row(f"{work}, each", "command", run.seconds / number, at_most=0.2)
    yield Row(work, "command", run.gigabytes, "GB")
    yield Row(
        f"{work}, median RMS to the mask",
        "command",
        statistics.median(float(f["rms_mm"]) for f in fits),
        "mm",
    )
    yield Row(f"{work}, illegal fits", "command", sum(fit["legal"] != "True" for fit in fits), "", at_most=0)


def _runs(bench, images, labels, organs):
    prior = bench.new(".mprior")
    return {
        "Fit": command("fit", labels, *organs, "--out", bench.new(), "--jobs", 1),
        "Train": command("train", images, labels, *organs, "--out", prior, "--jobs", 1),
        "Segment": command("segment", images, "--prior", prior, "--out", bench.new(), "--jobs", 1),
    }


def _growth(what, small, large):
    for verb in small:
        for name, unit in ("cpu_seconds", "s"), ("gigabytes", "GB"):
            before, after = getattr(small[verb], name), getattr(large[verb], name)
            work = f"{verb}, {what}: {before:.3g} to {after:.3g} {unit}"
            yield Row(work, "command, one core", after / before, "x", at_most=10)
