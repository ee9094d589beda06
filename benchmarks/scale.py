"""How time and memory grow with the job."""

import csv
import statistics
from itertools import product

import numpy as np

from benchmarks.data import padded
from benchmarks.timing import Row, command
from mreps.io.images.scans import read_scan, write_volume


def cases(bench):
    data, few = bench.sets[0], 1 if bench.smoke else 7
    names = data.train[:few]

    def runs(copies):
        images, labels = bench.new(), bench.folder(data.files("labels", names), copies)
        for file, copy in product(data.files("images", names), range(copies)):
            image = read_scan(file).image  # each copy differs a little, or it would be learned once
            write_volume(
                images / f"{copy or ''}{file.name}", image.with_array(image.array + np.float32(copy / 64))
            )
        return {
            "Fit": command("fit", labels, *data.options(), "--out", bench.new()),
            "Train": command("train", images, labels, *data.options(), "--out", bench.new(".mprior")),
            "Segment": command("segment", images, "--prior", bench.prior(data), "--out", bench.new()),
        }

    yield from _growth(f"{10 * few} cases against {few}, {data.title}", runs(1), runs(10))


def voxels(bench):
    data = bench.days
    names = data.train[: 1 if bench.smoke else 4]

    def runs(factor):
        folders = bench.new(), bench.new()
        for folder, kind, value in zip(folders, ("images", "labels"), (-1000, 0), strict=True):
            for file in data.files(kind, names):
                volume = read_scan(file).image
                shape = np.ceil(np.array(volume.grid.shape) * factor ** (1 / 3)).astype(int)
                write_volume(folder / file.name, padded(volume, shape, value))
        prior = bench.new(".mprior")
        return {
            "Fit": command("fit", folders[1], *data.options(), "--out", bench.new()),
            "Train": command("train", *folders, *data.options(), "--out", prior),
            "Segment": command("segment", folders[0], "--prior", prior, "--out", bench.new()),
        }

    yield from _growth(f"padded to ten times the voxels, {data.title}", runs(1), runs(10))


def phantoms(bench):
    number, out = 4 if bench.smoke else 640, bench.new()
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


def _growth(what, small, large):
    for verb in small:
        for name, unit in ("seconds", "s"), ("gigabytes", "GB"):
            before, after = getattr(small[verb], name), getattr(large[verb], name)
            yield Row(
                f"{verb}, {what}: {before:.3g} to {after:.3g} {unit}",
                "command",
                after / before,
                "x",
                at_most=10,
            )
