"""Each feature's time."""

import json
import statistics

import SimpleITK as sitk

import mreps
from benchmarks.sets import ROOT
from benchmarks.timing import Row, command, python, timed, warm
from mreps.io.files import write_json
from mreps.io.tables import write_csv


def segment(bench):
    for data in bench.sets:
        path, files = bench.prior(data), data.files("images", data.test[:3])
        prior, images = mreps.load_prior(path), list(map(sitk.ReadImage, files))
        seconds = [timed(mreps.segment, image, prior, organs=data.organ) for image in [images[0], *images]]
        work, most = (
            f"Segment the {data.organ} in memory, {data.title}",
            0.2 if data.organ != "liver" else None,
        )
        yield Row(work, "library", statistics.median(seconds[1:]), at_most=most)
        organs = list(data.organs)[-4:]
        words = "--prior", path, "--organ", *organs, "--out"
        seconds = statistics.median(command("segment", file, *words, bench.new()).seconds for file in files)
        work = f"Segment one file: {', '.join(organs)}, {data.title}"
        yield Row(work, "command", seconds, at_most=3 if len(organs) == 4 else None)


def dicom(bench):
    shape = (160, 160, 70) if bench.smoke else (512, 512, 150)
    words = "--prior", bench.prior(bench.days), "--format", "rtstruct", "--out", bench.new(), "--overwrite"
    run = command("segment", bench.series(shape), *words, repeats=3)
    work = f"Three organs from a {' x '.join(map(str, shape))} DICOM series to RTSTRUCT"
    yield Row(work, "command", run.seconds, at_most=2.5)
    yield Row(work, "command", run.gigabytes, "GB", at_most=1)


def edit(bench):
    for data in bench.sets:
        file, path = data.file("images", data.test[0]), bench.prior(data)
        image, prior = sitk.ReadImage(file), mreps.load_prior(path)
        done = mreps.segment(file, prior, organs=data.organ, out=bench.new()).only
        surface, work = done.organs[data.organ].surface, f"A click on the {data.organ}, {data.title}"
        point = surface.vertices[0] + 3 * surface.normals[0]
        seconds = warm(mreps.edit, done, image, data.organ, prior=prior, points=point)
        yield Row(work, "library", seconds, at_most=0.2 if data.organ == "liver" else 0.1)
        if data is bench.days:
            click, markup = bench.new(".mrk.json"), {"controlPoints": [{"position": point.tolist()}]}
            write_json(click, {"markups": [{"type": "Fiducial", **markup}]})
            words = "--organ", data.organ, "--points", click, "--out", bench.new()
            yield Row(work, "command", command("edit", done.folder, file, *words).seconds)


def check(bench):
    for data in bench.sets[:3]:
        cases, words = bench.labelled(data, data.test), ("--prior", bench.prior(data), *data.options())
        count, batch = len(data.test), f"in a batch of {len(data.test)}, {data.title}"
        run = command("check", *cases, *words, "--out", bench.new())
        yield Row(f"Check the {data.organ} {batch}", "command", run.seconds / count, at_most=0.5)


def compare(bench):
    data, results = bench.days, bench.new()
    (images, labels), days = bench.labelled(data, data.test), len(data.test)
    run = command("segment", images, "--prior", bench.prior(data), "--out", results)
    yield Row(f"Segment three organs in a batch of {days}, {data.title}", "command", run.seconds / days)
    words = results, labels, *data.options(*data.organs), "--out", bench.new()
    seconds = command("compare", *words, repeats=3).seconds
    yield Row(f"Compare three organs on {days} days, with the page", "command", seconds, at_most=2)


def panels(bench):
    data = bench.days
    words = ROOT / "Testing/panels/timing.py", data.file("images", data.test[0]), bench.prior(data)
    found = json.loads(python(*words, program=ROOT / "build/slicer/bin/python").splitlines()[-1])
    targets = {"segment": found["segment_library"] + 0.5, "edit": 0.1, "cancel": 1}
    for name, seconds in found.items():
        through = "library" if name == "segment_library" else "panel, in the test host"
        work = f"{name.removesuffix('_library').replace('_', ' ').capitalize()}, three organs of {data.title}"
        yield Row(work, through, seconds, at_most=targets.get(name))


def start(bench):
    yield Row("`mreps --help`", "command", command("--help", repeats=9).seconds, at_most=0.2)


def fit(bench):
    data = bench.population
    labels, count = bench.folder(data.files("labels", data.train + data.test)), len(data.train + data.test)
    work = f"Fit the {data.organ} in a batch of {count}"
    yield Row(work, "library", timed(mreps.fit, labels, data.organs) / count, at_most=0.2)
    run = command("fit", labels, *data.options(), "--out", fits := bench.new())
    yield Row(work, "command", run.seconds / count, at_most=0.2)
    if not bench.smoke:  # a group study needs more cases
        rows = [
            {"case": case, "group": "AB"[k % 2], "age": k} for k, case in enumerate(data.train + data.test)
        ]
        write_csv(sheet := bench.new(".csv"), rows)
        run = command("study", fits, "--covariates", sheet, "--test", "group + age", "--out", bench.new())
        yield Row(f"Test a group and an age on those {count}, with maps and a page", "command", run.seconds)


def train(bench):
    data, prior = bench.population, bench.new(".mprior")
    run = command("train", *bench.labelled(data, data.train), *data.options(), "--out", prior)
    yield Row(f"Train the {data.organ} from {len(data.train)} cases", "command", run.seconds, at_most=40)
    added = command("train", *bench.labelled(data, data.test[:1]), "--add-to", prior)
    yield Row("Add one case to that prior", "command", added.seconds)


def starts(bench):
    for data in bench.population, bench.days:
        image, prior = sitk.ReadImage(data.file("images", data.test[0])), mreps.load_prior(bench.prior(data))
        drawn, organ = bench.contours(data, data.test[0]), {data.organ: data.organs[data.organ]}
        for how, options, target in [
            ("from three contours", {"prior": prior, "contours": drawn}, 1),
            ("from a label", {"prior": prior, "labels": data.file("labels", data.test[0])}, None),
            ("by quantile functions", {"prior": prior, "match": "quantiles"}, 2),
            ("with no prior", {"contours": drawn}, 2),
        ]:
            seconds = warm(mreps.segment, image, organs=organ, **options)
            yield Row(f"Segment the {data.organ} in memory {how}", "library", seconds, at_most=target)


def others(bench):
    days, data, results = bench.days, bench.population, bench.new()
    mreps.segment(days.files("images", days.test[:2]), bench.prior(days), out=results)
    (fixed, moving), (like, other) = sorted(results.glob("day*")), days.files("images", days.test[:2])
    prior, (images, labels), many = bench.prior(data), bench.labelled(data, data.test), len(data.test)
    works = {
        f"Mend {many} labels of the {data.organ}": ["segment", images, "--prior", prior, "--from", labels],
        f"Test a prior on those {many}": ["evaluate", images, labels, "--prior", prior],
        "Study its shapes, with ten samples": ["study", prior, "--samples", 10],
        "Warp between two days, with images": [
            "warp",
            fixed,
            moving,
            "--like",
            like,
            "--moving-image",
            other,
        ],
    }
    if bench.real:  # one patient's prior cannot be shared
        works["Share the prior"] = [
            "share",
            prior,
            "--description",
            "Hippocampus",
            "--licence",
            "CC-BY-SA-4.0",
        ]
    outs = {work: bench.new(".mprior" if words[0] == "share" else "") for work, words in works.items()}
    for work, words in works.items():
        yield Row(work, "command", command(*words, "--out", outs[work]).seconds)
    yield Row(
        f"Write the page of {many} results", "command", command("review", next(iter(outs.values()))).seconds
    )
    yield Row("Describe a prior", "command", command("info", prior).seconds)


def demo(bench):
    out = bench.new()
    yield Row("`mreps demo`", "command", command("demo", "--out", out).seconds, at_most=60)
    words = "course", out / "export", "--prior", out / "pelvis.mprior", "--out", bench.new()
    yield Row("Follow the demo's course of three days, with its dose", "command", command(*words).seconds)
    yield Row("The same with no new day", "command", command(*words).seconds)
