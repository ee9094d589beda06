"""Accuracy that the scorer does not measure, as median Dice on a data set's test cases.

parts DATA PRIOR ORGAN [CASES]  what each stage, match and kind of region adds
course DAYS OTHER_PRIOR         a prostate prior that grows from one day, pooling, and cone-beam days
"""

import argparse
import json
import time
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np

import mreps
from benchmarks.data import load_case
from mreps.appearance.quantiles.match import QuantileMatch
from mreps.base.parallel import running
from mreps.base.progress import silent
from mreps.imaging.measures import compare_masks
from mreps.imaging.sections import three_contours
from mreps.phantoms.degradations import cone_beam
from mreps.segmentation.cohort import Organ
from mreps.segmentation.options import Options
from mreps.segmentation.segment import segment_scan
from mreps.training.build import build_prior
from mreps.training.cohort import gather
from mreps.training.examples import examples_in, labelled
from mreps.training.update import add_cases


def split(root, names, count=None):
    about = json.loads((root / "dataset.json").read_text())
    organs = [Organ(name, int(value)) for value, name in about["labels"].items() if name in names]
    training = [partial(load_case, root, name, organs) for name in about["train"][:15]]
    return organs, training, [load_case(root, name, organs) for name in about["test"][:count]]


def scores(prior, cases, organ, *, drawn=None, **choices):
    """Return the median Dice of each stage, and the result's mean distance."""
    rows = []
    for case in cases:
        contours = {drawn: three_contours(case.masks[drawn], axial=True)} if drawn else {}
        found, truth = (
            segment_scan(case.scan, prior, contours=contours, **choices).organs[organ],
            case.masks[organ],
        )
        surfaces = [*(model.surface for model in found.stages.values()), found.surface]
        measures = [compare_masks(surface.fill(truth.grid), truth) for surface in surfaces]
        rows.append([*(each.dice for each in measures), measures[-1].mean_mm])
    return dict(zip((*found.stages, "result", "mm"), np.median(rows, axis=0).round(3).tolist(), strict=True))


class Fixed(QuantileMatch):
    sliding = False


def parts(root, prior, organ, count=None):
    prior = mreps.load_prior(prior)
    cases, own = split(root, prior.organs, count and int(count))[2], prior.appearance
    alone = partial(scores, cases=cases, organ=organ, organs=[organ])
    spacing = own.quantiles[organ].spacing_mm
    examples = [
        examples_in(labelled(one, own.tissues, 0, 0.6 * spacing), one)[organ]
        for one in prior.cohort.having(organ)
    ]
    variants = [
        *product([Fixed], ["global", "local", "clustered"]),
        *product([QuantileMatch], ["local", "clustered"]),
    ]
    for kind, regions in variants:
        match = kind.learn(examples, spacing, regions=regions)
        varied = replace(prior, appearance=replace(own, quantiles=own.quantiles | {organ: match}))
        name = f"quantiles, {regions}" + ", sliding" * kind.sliding
        print(name, alone(varied, options=Options(match="quantiles")), flush=True)
    for match in ("learned", "auto")[: 2 if own.templates else 1]:
        print(match, alone(prior, options=Options(match=match)))
    if "bladder" in prior.organs:
        print(
            "contours on the bladder",
            scores(prior, cases, organ, drawn="bladder"),
        )


def course(root, lender):
    from matplotlib.figure import Figure

    organs, days, cases = split(root, ["prostate"])
    score, curve = partial(scores, cases=cases, organ="prostate"), {}
    with running(None, None, silent, cases=len(days)) as (executor, _):
        cohort = gather(days[:1], organs).cohort
        prior = build_prior(cohort, executor=executor)
        print("pooled", score(build_prior(cohort, pool=[mreps.load_prior(lender)], executor=executor)))
        print("cone-beam", score(prior, cases=[replace(case, scan=cone_beam(case.scan)) for case in cases]))
        for count in range(1, len(days) + 1):
            began = time.perf_counter()
            prior = add_cases(prior, days[count - 1 : count], executor=executor)
            seconds = time.perf_counter() - began
            if count in (1, 2, 3, 5, 8, 11, 15):
                curve[count] = score(prior)
                print(f"{count} days, the last added in {seconds:.1f} s", curve[count], flush=True)
    figure = Figure(figsize=(5.5, 3), layout="constrained")
    axes = figure.subplots()
    axes.plot(list(curve), [each["result"] for each in curve.values()], "o-")
    axes.set(
        xlabel="Accepted days", ylabel="Median Dice", title="Prostate, simulated days", xticks=list(curve)
    )
    axes.grid(alpha=0.3)
    figure.savefig("accepted-days.png", dpi=110)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("job", choices=["parts", "course"])
    parser.add_argument("data", type=Path)
    parser.add_argument("rest", nargs="+")
    arguments = parser.parse_args()
    {"parts": parts, "course": course}[arguments.job](arguments.data, *arguments.rest)
