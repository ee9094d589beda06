"""Version 1 to 2 of a result. Its boundary was the m-rep's, offset along the normals and squashed at planes.

That very mesh stays the surface, so masks, volumes and each vertex's doubt are as they were. The depth,
on which edits work, is measured from it.
"""

from itertools import combinations

import numpy as np
from scipy import special

from mreps.base.arrays import Array, bounds
from mreps.imaging.surface import Surface
from mreps.imaging.volume import Grid
from mreps.io.stored.codec import Load, Tree
from mreps.io.stored.upgrades.parts_1 import each, mrep, only, tagged, value
from mreps.medial.distance import signed_distance
from mreps.uncertainty.verdict import GOOD_FROM, dice_lost, error_share

VOXEL = 0.75  # of the distance between the mesh's vertices
MARGIN = 5  # voxels
SNAP, SQUASH = 0.999, 0.01
NESTED = 0.5  # organs that shared more of the smaller one were meant to overlap
FLAG_FROM = (0.03, 0.35)  # the least and the most doubt from which a vertex was flagged
REASONS = np.array([0, 1, 2, 0, 4, 5, 6], np.uint8)  # "more than the image can settle" is "no clear edge"


def result(old: Tree, load: Load) -> Tree:
    organs, surfaces = {}, {}
    for name, organ in old["organs"].items():
        whole = value(mrep(organ["model"]), load).implied.offset(load(organ["offsets"]))
        surfaces[name] = _trimmed(whole, [(load(one["normal"]), one["height"]) for one in organ["planes"]])
        organs[name] = _organ(organ, whole, surfaces[name], load)
    nested = [[a, b] for a, b in combinations(surfaces, 2) if _are_nested(surfaces[a], surfaces[b])]
    fields = {"prior_to_scan" if name == "placement" else name: item for name, item in old.items()}
    return tagged(
        "result",
        fields,
        "prior_to_scan",
        organs=each(organs),
        overlapping=nested,
        match="auto",
        landmarks=None,
    )


def _organ(old: Tree, whole: Surface, surface: Surface, load: Load) -> Tree:
    voxel_mm = VOXEL * np.sqrt(whole.areas.mean())
    (low, high), margin_mm = bounds(whole.vertices), MARGIN * voxel_mm
    grid = Grid.spanning(low - margin_mm, high + margin_mm, voxel_mm)
    depth = signed_distance(whole, grid, float(np.linalg.norm(high - low)))
    risk = _risk(old["risk"], old["tolerance_mm"], load)
    expected = 1 - dice_lost(error_share(surface, risk["median_mm"]))
    verdict = {"expected_dice": expected, "good_from": GOOD_FROM, "alarm": None, "confirmed": False}
    return tagged(
        "organ result",
        only(old, "tolerance_mm", "start", "notes"),
        model=mrep(old["model"]),
        depth=tagged("volume", {"array": depth.array, "matrix": depth.index_to_world}),
        surface=tagged("surface", {"vertices": surface.vertices, "triangles": surface.triangles}),
        risk=risk,
        verdict=tagged("verdict", verdict),
        stages=each(old["stages"], mrep),
        contours=_contours(old["contours"]),
        edits=[tagged("edit", edit, marks=_contours(edit["marks"])) for edit in old["edits"]],
        planes=[tagged("plane", plane, "normal") for plane in old["planes"]],
    )


def _contours(old: Tree) -> Tree:
    return [tagged("contour", contour, "points") for contour in old]


def _risk(old: Tree, tolerance_mm: float, load: Load) -> Tree:
    least, most = tolerance_mm * np.exp(special.logit(FLAG_FROM) / old["sharpness"])
    return tagged(
        "risk",
        old,
        median_mm=load(old["median_mm"]),
        reasons=REASONS[load(old["reasons"])],
        notable_mm=float(np.clip(old["notable_mm"] or most, least, most)),
    )


def _trimmed(surface: Surface, planes: list[tuple[Array, float]]) -> Surface:
    """Slide one end of each edge that passes through a plane onto it, and squash what lies beyond."""
    vertices, triangles = surface.vertices.copy(), surface.triangles
    edges = np.array([triangles.ravel(), np.roll(triangles, 1, axis=1).ravel()])
    for normal, height in planes:
        beyond = vertices @ normal - height
        starts, ends = edges[:, beyond[edges].prod(axis=0) < 0]
        shares = beyond[starts] / (beyond[starts] - beyond[ends])
        order = np.argsort(shares)[: np.count_nonzero(shares <= 0.5)]
        first = order[np.unique(starts[order], return_index=True)[1]]
        vertices[starts[first]] += SNAP * shares[first, None] * (vertices[ends] - vertices[starts])[first]
        vertices -= (1 - SQUASH) * np.maximum(vertices @ normal - height, 0)[:, None] * normal
    return Surface(vertices, triangles)


def _are_nested(*pair: Surface) -> bool:
    small, large = sorted(pair, key=lambda surface: surface.volume_mm3)
    grid = Grid.spanning(*bounds(small.vertices), np.cbrt(small.volume_mm3) / 16)
    inside = small.fill(grid).array
    return bool(np.sum(inside & large.fill(grid).array) >= NESTED * inside.sum())
