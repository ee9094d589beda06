"""mreps beside the peers of ../shared/tools, on the same cases and one core each.

The peers' times leave out start-up, and elastix's leave out reading and writing. Ours include them all.
"""

import re
import statistics
import sys
from importlib.util import find_spec

import mreps
from benchmarks import sets
from benchmarks.data import DataSet
from benchmarks.sets import ROOT, SHARED, view
from benchmarks.timing import Row, command, python

SLOW_CASES = 3  # that elastix is run on
UNET_MINUTES = 4  # of training: over twice ours
UNET_PYTHON = ROOT / "build/unet/bin/python"
ONE_CORE = "command, one core"


def elastix(bench):
    """An atlas that elastix registers, and Slicer's Fill between slices."""
    if not (SHARED.is_dir() and find_spec("itk")):
        sys.exit("elastix needs ../shared, and the packages of the group `peers`.")
    days = DataSet.of("simulated days", sets.ONE_DAY, "prostate")
    hippocampus = DataSet.of("brain MR", sets.HIPPOCAMPUS, "hippocampus")
    count = 1 if bench.smoke else SLOW_CASES
    yield from _against_atlases(bench, days, count, "atlas", "elastix's quick setting")
    yield from _against_atlases(bench, hippocampus, count, "multiatlas", "fifteen quick elastix atlases")
    for data in hippocampus, days:
        cases, out = data.test[: 1 if bench.smoke else 8], bench.new()
        drawn = bench.folder([bench.contours(data, case) for case in cases])
        seconds = _ours(bench, data, cases, "--contours", drawn, *data.options(), "--out", out)
        peer_seconds, peer_dice = _baseline(bench, data, "fill5", data.organ, cases)
        work = f"No prior, {data.organ} ({data.title})"
        yield Row(work, "Fill between slices, from five", peer_seconds)
        yield Row(work, f"{ONE_CORE}, from three", seconds, at_most=2)
        dice = _dice(data, out, data.organ, cases)
        yield Row(f"{work}, against Fill", "command", dice, "Dice", at_least=peer_dice)


def unet(bench):
    """A small U-Net that is trained on the CPU."""
    if not (SHARED.is_dir() and UNET_PYTHON.exists()):
        sys.exit(f"The U-Net needs ../shared, and PyTorch in {UNET_PYTHON}.")
    data, theirs, ours = DataSet.of("abdomen CT", sets.ABDOMEN_CT, "liver"), bench.new(), bench.new()
    cases, minutes = data.test[: 1 if bench.smoke else None], 0.02 if bench.smoke else UNET_MINUTES
    prior, training = bench.training(data)
    split, tool = view(data.root, data.train, cases, bench.new()), SHARED / "tools/unet.py"
    printed = python(tool, split, theirs, *data.organs, "--minutes", minutes, program=UNET_PYTHON)
    peer_seconds = float(re.findall(r"([\d.]+) CPU seconds a case", printed)[0])
    seconds = _ours(bench, data, cases, "--prior", prior, "--out", ours)
    for verb, own, peer, speed_up in (
        ("Train", training["cpu_seconds"], 60 * minutes, 2),
        ("Segment", seconds, peer_seconds, 10),
    ):
        yield from _faster(f"{verb} {len(data.organs)} organs ({data.title})", own, "U-Net", peer, speed_up)
    for organ in data.organs:
        peer_dice = _peer_dice(data, theirs / organ, organ, cases)
        work = f"Segment {organ} ({data.title}), against the U-Net"
        yield Row(work, "command", _dice(data, ours, organ, cases), "Dice", at_least=peer_dice)


def _against_atlases(bench, data, count, method, title):
    out, cases = bench.new(), data.test[:count]
    timed = cases if bench.smoke else data.test
    seconds = _ours(bench, data, timed, "--prior", bench.prior(data), "--out", out)
    found = {organ: _baseline(bench, data, method, organ, cases, "--quick") for organ in data.organs}
    peer_seconds = min(each for each, _ in found.values())  # one registration would carry all the organs
    yield from _faster(f"Segment {', '.join(data.organs)} ({data.title})", seconds, title, peer_seconds, 30)
    for organ, (_, dice) in found.items():
        work = f"Segment {organ} ({data.title}), against {title}"
        yield Row(work, "command", _dice(data, out, organ, cases), "Dice", at_least=dice)


def _faster(work, seconds, peer, peer_seconds, speed_up):
    work = f"{work} in {seconds:.3g} s, against {peer}: {peer_seconds:.3g} s"
    yield Row(work, ONE_CORE, peer_seconds / seconds, "x faster", at_least=speed_up)


def _ours(bench, data, cases, *words):
    images = bench.folder(data.files("images", cases))
    return command("segment", images, *words, "--jobs", 1).cpu_seconds / len(cases)


def _baseline(bench, data, method, organ, cases, *words):
    """Return the peer's mean seconds and median Dice."""
    out = bench.new()
    chosen = "--organ", organ, "--test", len(cases), "--train", len(data.train), "--out", out
    printed = python(SHARED / "tools/baselines.py", method, data.root, *chosen, *words)
    seconds = statistics.mean(map(float, re.findall(r"([\d.]+) s  Dice", printed)[:-1]))
    return seconds, _peer_dice(data, out, organ, cases)


def _peer_dice(data, out, organ, cases):
    masks, truths = [out / f"{case}.nii.gz" for case in cases], data.files("labels", cases)
    true = {organ: data.organs[organ]}
    return mreps.compare(masks, truths, {organ: 1}, truth_organs=true, jobs=1).median(organ)


def _dice(data, out, organ, cases):
    results, truths = [out / case for case in cases], data.files("labels", cases)
    return mreps.compare(results, truths, {organ: data.organs[organ]}, jobs=1).median(organ)
