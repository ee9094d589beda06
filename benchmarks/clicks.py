"""Measure what five clicks gain, and fit the numbers in `mreps.editing.weights` to those clicks.

Give pairs of folders: results of `mreps segment`, and the data set (images/, labels/, dataset.json) that
they are of. Each click is the true boundary's point at the worst error. The weights decide which clicks
follow, so put the printed ones in place and run it again until they settle.
"""

import argparse
import json
from collections import defaultdict
from pathlib import Path

import numpy as np
from scipy import optimize, special
from scipy.spatial import cKDTree

from benchmarks.data import load_case
from mreps.base.arrays import norm
from mreps.base.organ import Organ
from mreps.editing import weights as fitted
from mreps.editing.choices import ALIKE, choices_of
from mreps.editing.click import Click
from mreps.editing.edit import edit_organ
from mreps.editing.mistake import mistakes_at
from mreps.imaging.measures import compare_masks
from mreps.io.stored.results import read_result

CLICKS, CELLS, RIDGE = 5, 500, 0.3
FAR_WEIGHT, IDLE_WEIGHT = 1.5, 0.5  # of a click about a far place, and of one anywhere on the true boundary
LEAST_WALL = 0.02  # how right the nearest wall counts as, where no choice is
WRONG_WEIGHT = (0.8, 1.5)  # of a cell that has the wrong side, and more for each length that it is off


def faces(mask):
    steps = (np.argwhere(np.diff(mask.array, axis=axis)) + np.eye(3)[axis] / 2 for axis in range(3))
    return mask.grid.world(np.concatenate(list(steps)))


def worst(mask, true):
    """Return the click, and the place of the result that it is about unless that is the nearest."""
    now = faces(mask)
    missed, (leaked, under) = cKDTree(now).query(true.data)[0], true.query(now)
    if missed.max() >= leaked.max():
        return true.data[missed.argmax()], None
    return true.data[under[leaked.argmax()]], now[leaked.argmax()]


def rightness(click, choices, place, truth):
    """Return how nearly each of a click's choices is the right one."""
    feet, cuts = choices.feet, choices.cuts
    foot, cut = (feet[0], cuts[0]) if place is None else (place, truth.sample(place[None])[0] < 0.5)
    width = ALIKE / 2 * norm(foot - click.point) + click.voxel_mm / 2
    right, lengths = np.exp(-0.5 * (norm(feet - foot) / width) ** 2), norm(feet - click.point)
    if place is None and cut and lengths[0] > 2 * click.voxel_mm:  # any short way through background will do
        paths = click.point + np.linspace(0.15, 0.9, 6)[:, None, None] * (feet - click.point)
        free = 1 - truth.sample(paths).mean(axis=0)
        right = np.maximum(right * max(free[0], 0.1), free**4 * (lengths < 2 * lengths[0]))
    right = right * (cuts == cut) + 1e-4
    return np.maximum(right, LEAST_WALL * (np.arange(len(right)) == 0))


def cells(one, truth, true, rng):
    """Return the features of some of a mistake's cells, whether each has the wrong side, and its weight."""
    depths, near = one.features[:, 0], norm(one.points - one.click.point) < one.reach_mm
    some = np.flatnonzero((depths > 0) & (depths < 1.5) & near & truth.grid.contains(one.points))
    some = rng.permutation(some)[:CELLS]
    wrong = truth.sample(one.points[some], order=0) != one.cuts
    off = np.clip((true.query(one.points[some], eps=0.5)[0] - one.click.voxel_mm) / one.length_mm, 0, 1)
    size = min(3 * one.length_mm / one.click.radius_mm, 2)  # a long pull has more Dice at stake
    return one.features[some], wrong, size * np.where(wrong, WRONG_WEIGHT[0] + WRONG_WEIGHT[1] * off, 1)


def learn(lessons, click, place, truth, true, rng, weight):
    """Add what a click teaches."""
    choices = choices_of(click)
    lessons["FOOT"].append((choices.features, rightness(click, choices, place, truth), weight))
    for one in mistakes_at(click, choices) if weight > IDLE_WEIGHT else ():
        lessons["CUT" if one.cuts else "GROW"].append(cells(one, truth, true, rng))


def clicked(result, scan, name, truth, lessons, rng):
    """Return an organ's measures before and after the clicks, and add what they teach to `lessons`."""
    true, held = cKDTree(faces(truth)), np.empty((0, 3))
    before = compare_masks(result.masks(truth.grid)[name], truth)
    idle = Click(rng.choice(true.data), result.organs[name], scan.image, held)
    learn(lessons, idle, None, truth, true, rng, IDLE_WEIGHT)
    for _ in range(CLICKS):
        point, place = worst(result.masks(truth.grid)[name], true)
        click = Click(point, result.organs[name], scan.image, held)
        learn(lessons, click, place, truth, true, rng, 1 if place is None else FAR_WEIGHT)
        result, held = edit_organ(result, scan, None, name, points=point), np.vstack([held, point])
    after = compare_masks(result.masks(truth.grid)[name], truth)
    return before.dice, after.dice, before.hausdorff_mm, after.hausdorff_mm


def choice_loss(weights, lessons):
    loss, slope = RIDGE * weights @ weights, 2 * RIDGE * weights
    for features, right, weight in lessons:
        chances = special.softmax(features @ weights)
        loss -= weight * np.log(chances @ right)
        slope += weight * (chances * (1 - right / (chances @ right))) @ features
    return loss, slope


def cell_loss(weights, lessons):
    loss, slope = 2.5 * weights @ weights, 5 * weights
    for features, wrong, weight in lessons:
        odds = features @ weights
        loss += weight @ np.logaddexp(0, np.where(wrong, -odds, odds))
        slope += (weight * (special.expit(odds) - wrong)) @ features
    return loss, slope


def main(folders):
    rng, lessons = np.random.default_rng(0), defaultdict(list)
    print("| Organ | Cases | Dice | Hausdorff distance, mm | Harmed |\n|---|---|---|---|---|")
    for results, root in zip(folders[::2], folders[1::2], strict=True):
        labels, rows = json.loads((root / "dataset.json").read_text())["labels"], defaultdict(list)
        for file in sorted(results.glob("*/report.json")):
            result = read_result(file.parent)
            organs = [Organ(name, int(value)) for value, name in labels.items() if name in result.organs]
            case = load_case(root, file.parent.name, organs)
            for name, mask in case.masks.items():
                truth = mask.resampled(case.scan.grid, order=0, outside=0)
                rows[name].append(
                    clicked(result, case.scan, name, truth.with_array(truth.array > 0), lessons, rng)
                )
        for name, own in rows.items():
            harmed = sum(after < before - 0.002 for before, after, *_ in own)
            figures = "{:.3f} to {:.3f} | {:.1f} to {:.1f}".format(*np.median(own, axis=0))
            print(f"| {name} ({root.name}) | {len(own)} | {figures} | {harmed} |", flush=True)
    for name, own in lessons.items():
        loss, start = choice_loss if name == "FOOT" else cell_loss, getattr(fitted, f"{name}_WEIGHTS")
        found = optimize.minimize(loss, start, (own,), "L-BFGS-B", jac=True, options={"maxiter": 150})
        print(f"{name}_WEIGHTS", found.x.round(2).tolist())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+", metavar="RESULTS DATA")
    main(parser.parse_args().folders)
