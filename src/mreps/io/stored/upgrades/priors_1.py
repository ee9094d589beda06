"""Version 1 to 2 of a prior and of fitted cases. What was learned is dropped, to be learned again.

Version 1 kept a region of each scan round each organ. They are pasted into one.
"""

import hashlib
from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from mreps.alignment.frame import overview_of
from mreps.base.arrays import Array
from mreps.imaging.resampling import averaged, coarsened
from mreps.imaging.volume import Scan, Volume
from mreps.io.stored.codec import Load, Tree
from mreps.io.stored.upgrades.parts_1 import each, fit, landmarks, mrep, only, tagged, value, volume
from mreps.learning.lattice import around, within

MOST_VOXELS = 4_000_000  # of a pasted scan, where small organs lie far apart
PICTURED = 4  # the first so many cases made the atlas, unless it says otherwise


def prior(old: Tree, load: Load) -> Tree:
    pool = each(old["organs"], lambda organ: [_borrowed(one, organ["spacing_mm"]) for one in organ["pool"]])
    return tagged(
        "outdated prior", {}, cohort=_cohort(old["cohort"], load), pool=pool, digest=_digest(old, load)
    )


def fitted_cases(old: Tree, load: Load) -> Tree:
    cohort = _cohort(old["cohort"], load)
    return tagged(
        "fitted cases", old, cohort=cohort, notes=each(old["notes"]), failures=each(old["failures"])
    )


def _digest(old: Tree, load: Load) -> str:
    """Return the identity by which earlier results know the prior."""
    found = hashlib.sha256()
    for name, organ in old["organs"].items():
        found.update(name.encode())
        shape, networks = organ["space"]["shape"], organ["learned"]["members"]
        for array in (shape["mean"]["hubs"], shape["variances"], *(one["layers"][-1] for one in networks)):
            found.update(load(array).tobytes())
    return found.hexdigest()[:24]


def _cohort(old: Tree, load: Load) -> Tree:
    return tagged(
        "cohort",
        {},
        frame=_frame(old["frame"], [sample["digest"] for sample in old["samples"]]),
        organs=[tagged("organ", organ) for organ in old["organs"]],
        samples=[_sample(sample, load) for sample in old["samples"]],
    )


def _frame(old: Tree, digests: list[str]) -> Tree:
    """Keep the template, and the way of aligning: "auto" now means a localiser, which needs whole scans."""
    old = {"pictured": [], "strangers": []} | old  # the earliest files lack them
    align, atlas, kind = old["align"], old["atlas"], old["kind"]
    if align == "auto" and not old["one_patient"]:
        align = "image" if atlas else "centre"
    intensities = only(kind["intensities"], "least", "low", "high", "ceiling", "hounsfield")
    return tagged(
        "frame",
        only(old, "one_patient", "centre", "strangers"),
        "centre",
        align=align,
        kind=tagged("kind", kind, intensities=tagged("intensities", intensities)),
        landmarks=landmarks(old["landmarks"]),
        atlas=atlas and tagged("atlas", {name: one and _template(one) for name, one in atlas.items()}),
        localiser=None,
        scores=each(dict.fromkeys(digests, old["lowest_score"])),
        references=each({}),
        pictured=old["pictured"] or digests[:PICTURED],
    )


def _template(old: Tree) -> Tree:
    probes = {
        name: tagged("probes", old[name], "points", "values", "gradients")
        for name in ("coarse", "fine", "near")
    }
    return tagged("template", old, overview=volume(old["overview"]), **probes)


def _sample(old: Tree, load: Load) -> Tree:
    scans = [region["scan"] for region in old["regions"].values()]
    channels = zip(*([value(volume(one), load) for one in scan["channels"]] for scan in scans), strict=True)
    scan = Scan(tuple(map(pasted, channels)), scans[0]["modality"])
    return tagged(
        "sample",
        {"digest": old["digest"], "prior_to_scan": old["to_world"]},
        "prior_to_scan",
        scan=_scan(scan),
        overview=_scan(overview_of(scan)),
        labels=each(
            old["regions"], lambda one: tagged("label", {}, mask=volume(one["mask"]), fit=fit(one["fit"]))
        ),
        landmarks=landmarks(old["landmarks"]),
    )


def _scan(scan: Scan) -> Tree:
    channels = [tagged("volume", {"array": one.array, "matrix": one.index_to_world}) for one in scan.channels]
    return tagged("scan", {"channels": channels, "modality": scan.modality, "frame": None})


def pasted(regions: Sequence[Volume]) -> Volume:
    """Return the regions on the finest one's voxels. Wherever none has a number, the nearest stands in."""
    regions = sorted(regions, key=lambda region: -region.grid.voxel_mm3)
    ends = [one.grid.world(np.array([(0, 0, 0), np.array(one.grid.shape) - 1])) for one in regions]
    grid = around(regions[-1].grid, np.concatenate(ends))
    if np.prod(grid.shape) > MOST_VOXELS:
        grid = coarsened(grid, np.cbrt(np.prod(grid.shape) * grid.voxel_mm3 / MOST_VOXELS))
    values = np.full(grid.shape, np.nan, np.float32)
    for region in regions:
        box = within(grid, region.grid, 0)
        values[box] = averaged(region.with_array(_filled(region.array)), grid.cropped(box)).array
    values, kind = _filled(values), regions[-1].array.dtype
    return Volume(values if kind.kind == "f" else np.rint(values).astype(kind), grid.index_to_world)


def _filled(values: Array) -> Array:
    unknown = ~np.isfinite(values)
    return values[*ndimage.distance_transform_edt(unknown, None, False, True)] if unknown.any() else values


def _borrowed(old: Tree, spacing_mm: float) -> Tree:
    """A lender's own spacing was not kept, and only its variation is used."""
    shape, match = old["shape"], old["quantiles"]
    features = [
        tagged(
            "quantile feature",
            {},
            interior=_density(one["interior"]),
            sides=[
                tagged("side", side, "change", density=_density(side["density"])) for side in one["sides"]
            ],
        )
        for one in match["features"]
    ]
    return tagged(
        "borrowed",
        {},
        shape=tagged(
            "shape prior",
            shape,
            "modes",
            "variances",
            mean=mrep(shape["mean"]),
            centres=np.empty((0, 0)),
            shares=np.empty(0),
        ),
        quantiles=tagged("quantile match", match, "places", spacing_mm=spacing_mm, features=features),
    )


def _density(old: Tree) -> Tree:
    return tagged("density", old, "mean", "modes", "variances")
