"""Each feature's time."""

import json
import statistics
from itertools import product

import SimpleITK as sitk

import mreps
from benchmarks.data import ROOT
from benchmarks.timing import Row, command, python, timed, warm
from mreps.io.files import write_json


def start(bench):
    yield Row("`mreps --help`", "command", command("--help", repeats=9).seconds, at_most=0.2)


def fit(bench):
    for data in bench.sets:
        files = data.files("labels", data.train + data.test)
        labels, work = bench.folder(files), f"Fit the {data.organ} in a batch of {len(files)}, {data.title}"
        seconds = timed(mreps.fit, labels, {data.organ: data.organs[data.organ]})
        yield Row(work, "library", seconds / len(files), at_most=0.2)
        run = command("fit", labels, *data.options(), "--out", bench.new(), "--jobs", 1)
        yield Row(work, "command, one core", run.seconds / len(files), at_most=0.5)
        for organ, copies in product(data.organs, (1, 4)):  # start-up weighs on a small batch
            run = command("fit", bench.folder(files, copies), *data.options(organ), "--out", bench.new())
            work = f"Fit the {organ} in a batch of {copies * len(files)}, {data.title}"
            yield Row(work, "command", run.seconds / (copies * len(files)), at_most=0.2)


def train(bench):
    for data in bench.sets:
        cases, prior = bench.labelled(data, data.train), bench.new(".mprior")
        work = f"Train one organ from {len(data.train)} cases, {data.title}"
        yield Row(
            work, "library", timed(mreps.train, *cases, {data.organ: data.organs[data.organ]}), at_most=15
        )
        yield Row(
            work, "command", command("train", *cases, *data.options(), "--out", prior).seconds, at_most=15
        )
        added = command("train", *bench.labelled(data, data.test[:1]), "--add-to", prior)
        yield Row(f"Add one case to that prior, {data.title}", "command", added.seconds)


def segment(bench):
    for data in bench.sets:
        file, path = data.file("images", data.test[0]), bench.prior(data)
        image, prior, drawn = sitk.ReadImage(file), mreps.load_prior(path), bench.contours(data, data.test[0])
        images = [sitk.ReadImage(file) for file in data.files("images", data.test[:8])]
        for organ in data.organs:
            seconds = statistics.median(warm(mreps.segment, each, prior, organs=organ) for each in images)
            work = f"Segment the {organ} in memory, median of {len(images)} scans, {data.title}"
            yield Row(work, "library", seconds, at_most=0.2)
        one = {"organs": {data.organ: data.organs[data.organ]}}
        for how, options, target in [
            (" from three contours", {"prior": prior, "contours": drawn}, 1),
            (" by quantile functions", {"prior": prior, "match": "quantiles"}, 2),
            (" with no prior", {"contours": drawn}, 2),
        ]:
            seconds = warm(mreps.segment, image, **one, **options)
            yield Row(f"Segment one organ in memory{how}, {data.title}", "library", seconds, at_most=target)
        words = "--prior", path, "--organ", data.organ, "--out", bench.new(), "--overwrite"
        alone = command("segment", file, *words, repeats=3).seconds
        yield Row(f"Segment one organ of one file, {data.title}", "command", alone)
        batch = command("segment", bench.folder(data.files("images", data.test)), *words).seconds
        yield Row(f"Segment one organ in a batch, {data.title}", "command", batch / len(data.test), at_most=1)


def dicom(bench):
    shape = (160, 160, 70) if bench.smoke else (512, 512, 150)
    words = "--prior", bench.prior(bench.days), "--format", "rtstruct", "--out", bench.new(), "--overwrite"
    run = command("segment", bench.series(shape), *words, repeats=3)
    work = f"Three organs from a {' x '.join(map(str, shape))} DICOM series to RTSTRUCT"
    yield Row(work, "command", run.seconds, at_most=2.5)
    yield Row(work, "command", run.gigabytes, "GB", at_most=1)


def edit(bench):
    for data in bench.sets:
        file, path, work = data.file("images", data.test[0]), bench.prior(data), f"An edit, {data.title}"
        image, prior = sitk.ReadImage(file), mreps.load_prior(path)
        done = mreps.segment(file, prior, out=bench.new()).only
        surface = done.organs[data.organ].surface
        point = surface.vertices[0] + 3 * surface.normals[0]
        yield Row(
            work, "library", warm(mreps.edit, done, image, data.organ, prior=prior, points=point), at_most=0.1
        )
        click = bench.new(".mrk.json")
        write_json(
            click, {"markups": [{"type": "Fiducial", "controlPoints": [{"position": point.tolist()}]}]}
        )
        words = "--prior", path, "--organ", data.organ, "--points", click, "--out", bench.new()
        yield Row(work, "command", command("edit", done.folder, file, *words).seconds)


def check(bench):
    for data in bench.sets:
        cases, words = bench.labelled(data, data.test), ("--prior", bench.prior(data), *data.options())
        out, count = bench.new(), len(data.test)
        run = command("check", *cases, *words, "--out", out)
        yield Row(f"Check one organ in a batch, {data.title}", "command", run.seconds / count, at_most=0.5)
        run = command("segment", cases[0], "--from", cases[1], *words, "--out", bench.new())
        yield Row(f"Mend one organ's labels in a batch, {data.title}", "command", run.seconds / count)
        yield Row(
            f"Write the page of {count} results, {data.title}", "command", command("review", out).seconds
        )


def others(bench):
    data, results = bench.days, bench.new()
    prior, (images, labels) = bench.prior(data), bench.labelled(data, data.test)
    mreps.segment(images, prior, out=results)
    few = data.train[:4]
    for work, words in {
        f"Test a prior of three organs on {len(data.test)} days": [
            "evaluate",
            images,
            labels,
            "--prior",
            prior,
        ],
        f"Leave-one-out of one organ on {len(few)} days": [
            "evaluate",
            *bench.labelled(data, few),
            *data.options(),
        ],
        f"Compare three organs on {len(data.test)} days": [
            "compare",
            results,
            labels,
            *data.options(*data.organs),
        ],
        "Study three organs, with ten samples of each": ["study", prior, "--samples", 10],
        "Warp between two days of three organs": ["warp", *(results / case for case in data.test[:2])],
    }.items():
        seconds = command(*words, "--out", bench.new()).seconds
        yield Row(work, "command", seconds, at_most=len(data.test) / 4 if words[0] == "compare" else None)
    yield Row("Describe a prior", "command", command("info", prior).seconds)


def demo(bench):
    out = bench.new()
    yield Row("`mreps demo`", "command", command("demo", "--out", out).seconds, at_most=60)
    run = command("course", out / "export", "--prior", out / "pelvis.mprior", "--out", bench.new())
    yield Row("Follow the demo's course, with its dose", "command", run.seconds)


def panels(bench):
    data = bench.days
    words = ROOT / "Testing/panels/timing.py", data.file("images", data.test[0]), bench.prior(data)
    found = json.loads(python(*words, program=ROOT / "build/slicer/bin/python").splitlines()[-1])
    targets = {"segment": found["segment_library"] + 0.5, "edit": 0.1, "cancel": 1}
    for name, seconds in found.items():
        through = "library" if name == "segment_library" else "panel, in the test host"
        work = f"{name.removesuffix('_library').replace('_', ' ').capitalize()}, three organs of {data.title}"
        yield Row(work, through, seconds, at_most=targets.get(name))
