"""How well labels that did not steer a warp are carried between real scans: rigidly, by it, and by elastix.

It needs the sets `brain-repeat` and `heart-repeat` of ../shared, and for elastix the extra `peers`.
"""

import argparse
import json
import time
from dataclasses import replace
from importlib.util import find_spec
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.data import SHARED, load_case
from mreps.base.blas import one_blas_thread
from mreps.fitting.population import fit_population
from mreps.imaging.cleaning import organ_mask
from mreps.imaging.isosurface import surface_of
from mreps.workflows.days import Anatomy, warp_between
from mreps.workflows.inputs.organs import named_organs

STEERING = {"brain-repeat": "lateral_ventricle", "heart-repeat": "left_ventricle"}  # how their names begin


def pair_in(root):
    """Return a patient's later scan, which is the fixed one, and the earlier, each with its labels."""
    index = json.loads((root / "dataset.json").read_text())
    organs = named_organs({name: int(value) for value, name in index["labels"].items()})
    return [load_case(root, index[part][0], organs) for part in ("test", "train")]


def anatomies(cases, names):
    masks = {name: [organ_mask(case.masks[name])[0] for case in cases] for name in names}
    fits = {name: fit_population(own) for name, own in masks.items()}
    return [
        Anatomy(
            {name: surface_of(masks[name][day]) for name in names},
            {name: fits[name][day].model for name in names},
            scan=case.scan,
        )
        for day, case in enumerate(cases)
    ]


def elastix(fixed, moving):
    """Return the field on the fixed image, by the default rigid and B-spline maps, and their time."""
    import itk

    def image_of(volume):
        image, grid = itk.image_from_array(np.ascontiguousarray(volume.array.T, np.float32)), volume.grid
        image.SetOrigin(grid.index_to_world[:3, 3].tolist())
        image.SetSpacing(grid.spacing.tolist())
        image.SetDirection(itk.matrix_from_array(grid.index_to_world[:3, :3] / grid.spacing))
        return image

    itk.MultiThreaderBase.SetGlobalDefaultNumberOfThreads(1)
    maps, images = itk.ParameterObject.New(), (image_of(fixed), image_of(moving))
    rigid = maps.GetDefaultParameterMap("rigid")
    rigid["AutomaticTransformInitialization"] = ["true"]
    maps.AddParameterMap(rigid)
    maps.AddParameterMap(maps.GetDefaultParameterMap("bspline"))
    start = time.process_time()
    found = itk.elastix_registration_method(*images, parameter_object=maps)[1]
    seconds = time.process_time() - start
    with TemporaryDirectory() as scratch:
        field = itk.transformix_deformation_field(images[1], found, output_directory=scratch)
    return itk.array_from_image(field).transpose(2, 1, 0, 3), seconds


def mean_dice(fixed, moving, names, displacements):
    """Carry each label by linear interpolation, along a field on the fixed scan's grid."""
    grid, scores = fixed.scan.grid, []
    places = grid.world(np.moveaxis(np.indices(grid.shape), 0, -1)) + displacements
    for name in names:
        mask, truth = moving.masks[name], fixed.masks[name].resampled(grid, order=0, outside=0).array > 0
        within = mask.grid.contains(places)
        found = mask.with_array(mask.array.astype(np.float32)).sample(places[within]) > 0.5
        scores.append(2 * np.sum(found & truth[within]) / (found.sum() + truth.sum()))
    return np.mean(scores)


def compared(root, steering, with_elastix):
    """Return {method: (mean Dice of the other labels, CPU seconds)}."""
    cases = pair_in(root)
    names = [name for name in cases[0].masks if name.startswith(steering)]
    days, grid = anatomies(cases, names), cases[0].scan.grid
    start = time.process_time()
    warp = warp_between(*days, names)
    seconds = time.process_time() - start
    rigid = replace(warp, shifts=np.zeros_like(warp.shifts))
    fields = {"rigid": (rigid.displacements(grid), np.nan), "warp": (warp.displacements(grid), seconds)}
    if with_elastix:
        fields["elastix"] = elastix(*(case.scan.image for case in cases))
    others = [name for name in cases[0].masks if name not in names]
    return {method: (mean_dice(*cases, others, field), took) for method, (field, took) in fields.items()}


def said(scores):
    return "; ".join(
        f"{method} {dice:.3f}" + (f" in {seconds:.1f} s" if seconds > 0 else "")
        for method, (dice, seconds) in scores.items()
    )


def main(every):
    for name, steering in STEERING.items():
        roots = sorted(file.parent for file in (SHARED / "data" / name).glob("*/dataset.json"))
        rows = []
        for number, root in enumerate(roots):
            rows.append(compared(root, steering, every and number % every == 0 and find_spec("itk")))
            print(f"{root.name}: {said(rows[-1])}", flush=True)
        for methods in dict.fromkeys(map(tuple, rows)):
            own = [row for row in rows if set(methods) <= set(row)]
            means = {method: np.mean([row[method] for row in own], axis=0) for method in methods}
            print(f"{name}, mean of {len(own)}: {said(means)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--every", type=int, default=10, help="run elastix on every such pair; 0 for none")
    with one_blas_thread():
        main(**vars(parser.parse_args()))
