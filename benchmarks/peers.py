"""mreps beside elastix and Fill between slices, on the same cases and one core each.

The peers are run by ../shared/tools/baselines.py, whose times leave out start-up, reading and writing.
Ours include them.
"""

import os
import re
import statistics
from importlib.util import find_spec

import mreps
from benchmarks.data import SHARED
from benchmarks.timing import Row, command, python
from mreps.base.executor import ONE_THREAD

SLOW_CASES = 3  # that elastix is run on


def peers(bench):
    if not (bench.real and find_spec("itk")):
        print("| Peers | not run: they need ../shared and the extra `peers` | | |")
        return
    yield from _against(bench, bench.days, "atlas", "elastix's quick setting", 30)
    yield from _against(bench, bench.hippocampus, "multiatlas", "fifteen quick elastix atlases", 30)
    for data in bench.sets:
        cases, out = data.test[:8], bench.new()
        drawn = bench.folder([bench.contours(data, case) for case in cases])
        seconds = _ours(bench, data, cases, "--contours", drawn, *data.options(), "--out", out)
        peer_seconds, peer_dice = _peer(bench, data, "fill5", data.organ, len(cases))
        work = f"No prior, {data.organ} ({data.title})"
        yield Row(work, "Fill between slices, from five", peer_seconds)
        yield Row(work, "command, one core, from three", seconds, at_most=2)
        yield Row(
            f"{work}, against Fill",
            "command",
            _dice(data, out, data.organ, cases),
            "Dice",
            at_least=peer_dice,
        )


def _against(bench, data, method, title, speed_up):
    out, cases = bench.new(), data.test[:SLOW_CASES]
    seconds = _ours(bench, data, data.test, "--prior", bench.prior(data), "--out", out)
    found = {organ: _peer(bench, data, method, organ, len(cases), "--quick") for organ in data.organs}
    peer_seconds = min(each for each, _ in found.values())  # one registration would carry all the organs
    work = f"Segment {', '.join(data.organs)} ({data.title})"
    yield Row(work, title, peer_seconds)
    yield Row(work, "command, one core", seconds)
    yield Row(f"{work}, against {title}", "command", peer_seconds / seconds, "x faster", at_least=speed_up)
    for organ, (_, dice) in found.items():
        work = f"Segment {organ} ({data.title}), against {title}"
        yield Row(work, "command", _dice(data, out, organ, cases), "Dice", at_least=dice)


def _ours(bench, data, cases, *words):
    images = bench.folder(data.files("images", cases))
    return command("segment", images, *words, "--jobs", 1, env=os.environ | ONE_THREAD).seconds / len(cases)


def _peer(bench, data, method, organ, count, *words):
    """Return the peer's mean seconds and median Dice."""
    out, cases = bench.new(), data.test[:count]
    chosen = "--organ", organ, "--test", count, "--train", len(data.train), "--out", out
    printed = python(SHARED / "tools/baselines.py", method, data.root, *chosen, *words)
    seconds = statistics.mean(map(float, re.findall(r"([\d.]+) s  Dice", printed)[:-1]))
    truths = [bench.truth(data, case, organ) for case in cases]
    masks = [out / f"{case}.nii.gz" for case in cases]
    return seconds, mreps.compare(masks, truths, {organ: 1}).median(organ)


def _dice(data, out, organ, cases):
    results = [out / case for case in cases]
    return mreps.compare(results, data.files("labels", cases), {organ: data.organs[organ]}).median(organ)
