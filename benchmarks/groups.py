"""The false alarms and the power of a group study, on the real hippocampi of ../shared."""

import argparse
import json

import numpy as np
from scipy import ndimage

from benchmarks.data import SHARED
from mreps.base.arrays import norm
from mreps.fitting.population import fit_population
from mreps.imaging.cleaning import organ_mask
from mreps.io.labels.masks import read_masks
from mreps.shape.differences import ALPHA, Samples
from mreps.shape.regression import Design
from mreps.workflows.inputs.organs import named_organs

CASES, DEPTH_MM, WIDTH_MM = 40, 1.0, 4.0  # the dent is a Gaussian with this SD


def dented(mask, centre, rng):
    """Return the mask with its boundary pressed in. The noise stands for where the voxels happen to lie."""
    inside, spacing = mask.array, mask.grid.spacing
    depths = ndimage.distance_transform_edt(inside, spacing) - rng.random(inside.shape) * spacing.min()
    apart = norm(mask.grid.world(np.moveaxis(np.indices(inside.shape), 0, -1)) - centre)
    return mask.with_array(depths > DEPTH_MM * np.exp(-0.5 * (apart / WIDTH_MM) ** 2))


def tested(samples, groups, ages, seed=0):
    design = Design.of({"group": np.where(groups, "dented", "control").tolist(), "age": ages})
    return samples.difference(design, design.terms[0], seed)


def main(shuffles, dents):
    root, rng = SHARED / "data/hippocampus", np.random.default_rng(0)
    names = json.loads((root / "dataset.json").read_text())["train"][:CASES]
    masks = [read_masks(root / f"labels/{name}.nii.gz", named_organs("organ=1"))["organ"] for name in names]
    masks = [organ_mask(mask)[0] for mask in masks]
    models = [fit.model for fit in fit_population(masks)]
    samples, halves = Samples.of(models), np.arange(CASES) % 2 == 1
    ages = (samples.totals["volume_ml"] + rng.normal(0, 0.3, CASES)).tolist()  # so that it matters
    alarms = [
        [row["p"] <= ALPHA for row in tested(samples, rng.permutation(halves), ages, seed).rows()]
        for seed in range(shuffles)
    ]
    print("False alarms: shape, volume, thickness, and the two maps:", np.mean(alarms, axis=0).round(3))
    rng, areas = np.random.default_rng(1), samples.surface.areas
    for vertex in rng.choice(len(areas), dents, p=areas / areas.sum()):
        groups, centres = rng.permutation(halves), [model.implied.vertices[vertex] for model in models]
        cases = zip(masks, centres, groups, strict=True)
        fits = fit_population([dented(mask, at, rng) if chosen else mask for mask, at, chosen in cases])
        found = tested(Samples.of([fit.model for fit in fits]), groups, ages)
        places = [fit.model.implied.heights(at[None])[1][0] for fit, at in zip(fits, centres, strict=True)]
        apart = norm(found.surface.vertices - found.surface.vertices[places].mean(axis=0))
        print(
            f"Dent at vertex {vertex}: global p {found.p:.3f};",
            *(
                f"{name} {each.effects_mm[each.peak]:.2f} mm, p {each.p[each.peak]:.4f}, "
                f"{apart[each.peak]:.1f} mm off;"
                for name, each in found.maps.items()
            ),
            flush=True,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shuffles", type=int, default=400)
    parser.add_argument("--dents", type=int, default=10)
    main(**vars(parser.parse_args()))
