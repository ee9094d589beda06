"""Labels from any source: judging them against the image, and taking them as one more image match."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from scipy import ndimage

from mreps.appearance.evidence import MARGIN
from mreps.base.arrays import Array
from mreps.base.errors import InputError
from mreps.fitting.rough import model_of
from mreps.imaging.boundary import Boundary
from mreps.imaging.depths import ball_radius, depth_of, depth_on, moments, solid, surface_of
from mreps.imaging.masks import occupied_box
from mreps.imaging.resampling import averaged, coarsened
from mreps.imaging.surface import Surface
from mreps.imaging.volume import Grid, Volume
from mreps.medial.mrep import MRep
from mreps.segmentation.ends import faces_cutting, trimmed
from mreps.segmentation.relaying import model_on
from mreps.segmentation.result import OrganResult, Result
from mreps.segmentation.separation import separated
from mreps.uncertainty.risk import ELSEWHERE, UNUSUAL, Risk
from mreps.uncertainty.verdict import GOOD_FROM, Alarm, Verdict, dice_lost, error_share

Labels = Mapping[str, Volume]
"""For each organ a mask, or a map of probabilities, in the scan's world."""

ISLANDS = 0.01  # the share of a label's volume in other pieces from which it is called to notice
STYLE = 0.05  # radii by which two sound boundaries differ, however sure the result is
SOUND = 0.46  # the most that a sound label's gaps have of minus the mean log likelihood
LEAK = (0.03, 6.0)  # and no larger share of its boundary is off by so many allowances
BELIEVED = (1.5, 3.0)  # gaps, in allowances, at which a label is followed fully and not at all
AGREEING = (0.4, 0.9)  # a label with less of the boundary within so many allowances is wrong as a whole
SMOOTH = 0.12  # radii over which the gap is averaged
POINTS = 3000  # of each boundary, at which two are compared


def checked(labels: Labels, own: Result | None, grid: Grid, tolerance_mm: float) -> Result:
    """Return the labels as they are, with doubt and verdicts. `own` is the scan's segmentation by a prior."""
    organs = {
        name: _checked(name, label, own.organs[name] if own else None, grid, tolerance_mm)
        for name, label in labels.items()
    }
    return replace(own or Result({}), organs=organs, overlapping=_overlapping(organs))


def mended(labels: Labels, own: Result | None, grid: Grid, tolerance_mm: float) -> Result:
    """Return the labels without islands, and with the prior's boundary wherever theirs cannot be right."""
    organs = dict(own.organs) if own else {}
    for name, label in labels.items():
        if (label.array > 0.5).any() or name not in organs:
            organs[name] = _mended(name, label, organs.get(name), grid, tolerance_mm)
    return separated(replace(own, organs=organs) if own else Result(organs, overlapping=_overlapping(organs)))


def _checked(
    name: str, label: Volume, own: OrganResult | None, grid: Grid, tolerance_mm: float
) -> OrganResult:
    depth = _depth(name, label)
    whole = solid(depth) or depth
    organ = _judged(depth, _model(whole, own, grid), own, grid, tolerance_mm)
    islands = np.sum((depth.array > 0) & (whole.array <= 0)) / np.sum(depth.array > 0)
    if islands > ISLANDS and organ.verdict.grade == "good":
        alarm = Alarm("doubtful", f"{islands:.0%} of it lies in islands")
        organ = replace(organ, verdict=replace(organ.verdict, alarm=alarm))
    return organ


def _mended(
    name: str, label: Volume, own: OrganResult | None, grid: Grid, tolerance_mm: float
) -> OrganResult:
    depth = _depth(name, label)
    depth = solid(depth) or depth
    if own is None or own.verdict.grade == "failed" or _is_sound(gaps := _gaps(surface_of(depth), own)):
        return _judged(depth, _model(depth, own, grid), own, grid, tolerance_mm)
    if _is_off_all_round(gaps):
        return replace(own, notes=(*own.notes, "The given label is off all round, and was not followed."))
    organ = own.reshaped(_believed(depth, own))
    notes = (*own.notes, "Part of the given label is far from what the image shows, and was not followed.")
    return replace(organ, start="given", model=model_on(organ.depth, own.model, grid), notes=notes)


def _believed(label: Volume, own: OrganResult) -> Volume:
    """Return the result's depth, moved to the label's where the gap is small, there and round about."""
    depth = own.depth
    coarse = coarsened(depth.grid, 2 * depth.grid.spacing.min())
    feet = own.surface.tree.query(coarse.world(np.moveaxis(np.indices(coarse.shape), 0, -1)), eps=2)[1]
    gaps, band = depth_on(label, depth.grid) - depth.array, np.abs(depth.array) < 2 * depth.grid.spacing.min()
    ratios = np.abs(gaps) / averaged(Volume(_allowances(own)[feet], coarse.index_to_world), depth.grid).array
    sums, counts = (
        ndimage.gaussian_filter(
            averaged(depth.with_array(each), coarse).array, SMOOTH * moments(depth)[1] / coarse.spacing
        )
        for each in (np.minimum(ratios, 2 * BELIEVED[1]) * band, band)
    )
    nearby = averaged(
        Volume((sums + 1e-4 * BELIEVED[1]) / (counts + 1e-4), coarse.index_to_world), depth.grid
    ).array
    share = np.interp(np.maximum(nearby, 0.75 * ratios), BELIEVED, (1, 0)).astype(np.float32)
    return solid(depth.with_array(depth.array + share * gaps)) or depth


def _judged(
    depth: Volume, model: MRep, own: OrganResult | None, grid: Grid, tolerance_mm: float
) -> OrganResult:
    """Return a solid as a result. It is doubted by its gap from the prior's result, or from its m-rep."""
    planes = faces_cutting(grid, depth)
    surface, voxel = surface_of(trimmed(depth, planes)), float(depth.grid.spacing.min())
    if own is None:
        gaps = Boundary.of_surface(model.surface).distances(surface.vertices)
        risk = Risk(np.hypot(gaps / 2, voxel / 2), 2.5, np.full(len(gaps), UNUSUAL), voxel)
        verdict = Verdict(1 - dice_lost(error_share(surface, risk.median_mm)))
        return OrganResult(
            model, depth, surface, risk, verdict, tolerance_mm, "given", {"start": model}, planes=planes
        )
    heights, feet = own.surface.heights(surface.vertices)
    gaps, (missed, nearest) = np.abs(heights), surface.heights(own.surface.vertices)
    np.maximum.at(gaps, nearest, np.abs(missed))
    unsure = own.risk.median_mm[feet]
    errors = np.hypot(gaps * gaps**2 / (gaps**2 + 2 * unsure**2), 0.6 * unsure)
    reasons = np.where(gaps > unsure, ELSEWHERE, own.risk.reasons[feet])
    risk, dice, expected = (
        replace(own.risk, median_mm=errors, reasons=reasons),
        _dice(depth, own),
        own.verdict.expected_dice,
    )
    alarm = None
    if own.verdict.grade == "failed":
        alarm = Alarm("doubtful", f"the prior cannot confirm it: in its own result, {own.verdict.reason}")
    elif not _is_sound(_gaps(surface, own)):
        alarm = Alarm("doubtful", f"it differs from what the image shows (Dice {dice:.2f})")
    lost = np.sqrt(max((1 - dice) ** 2 - (1 - expected) ** 2, ((1 - expected) / 2) ** 2))
    verdict = Verdict(float(1 - lost), GOOD_FROM, alarm)
    return OrganResult(
        model, depth, surface, risk, verdict, tolerance_mm, "given", {"start": model}, planes=planes
    )


def _allowances(own: OrganResult) -> Array:
    """Return how far from each of a result's vertices a sound label usually lies."""
    return own.risk.median_mm + STYLE * ball_radius(own.surface.volume_mm3)


def _gaps(label: Surface, own: OrganResult) -> tuple[Array, Array]:
    """Return the gaps, in allowances, at points of a label's boundary and at points of a result's."""
    theirs, ours = (np.s_[:: len(one.vertices) // POINTS + 1] for one in (label, own.surface))
    (heights, feet), allowances = own.surface.heights(label.vertices[theirs]), _allowances(own)
    return np.abs(heights) / allowances[feet], np.abs(
        label.heights(own.surface.vertices[ours])[0]
    ) / allowances[ours]


def _is_sound(gaps: tuple[Array, Array]) -> bool:
    """Weigh the gaps by a likelihood with heavy tails, since the result errs in places too."""
    surprise = max(np.mean(np.log1p((each / 2) ** 2)) for each in gaps)
    return bool(surprise <= SOUND and np.quantile(gaps[0], 1 - LEAK[0]) <= LEAK[1]) and not _is_off_all_round(
        gaps
    )


def _is_off_all_round(gaps: tuple[Array, Array]) -> bool:
    return bool(np.quantile(gaps[1], AGREEING[0]) > AGREEING[1])


def _depth(name: str, label: Volume) -> Volume:
    """Return the depth in a mask, or in the part of a map of probabilities that is over one half."""
    box = occupied_box(label.array > 0.5)
    if not box[0].stop:
        raise InputError(f"The {name} label is empty.")
    part = label.cropped(tuple(slice(max(axis.start - 2, 0), axis.stop + 2) for axis in box))
    field = part.with_array(part.array.astype(np.float32) - 0.5)
    if label.array.dtype == bool:  # rounds the voxels' corners, and leaves each on its side
        field = field.with_array(
            0.25 * field.array + ndimage.gaussian_filter(field.array, 0.7, mode="nearest").clip(-0.5, 0.5)
        )
        field = field.with_array(
            np.where(part.array, np.maximum(field.array, 0.05), np.minimum(field.array, -0.05))
        )
    return depth_of(field, MARGIN * label.grid.spacing.min())


def _model(depth: Volume, own: OrganResult | None, grid: Grid) -> MRep:
    return model_on(depth, own.model if own else model_of(depth), grid)


def _dice(depth: Volume, own: OrganResult) -> float:
    inside: Array = depth.array > 0
    shared = np.sum(inside & own.surface.fill(depth.grid).array)
    return float(2 * shared / (inside.sum() + own.surface.volume_mm3 / depth.grid.voxel_mm3))


def _overlapping(organs: Mapping[str, OrganResult]) -> tuple[tuple[str, str], ...]:
    """Labels that overlap as given stay so."""
    return tuple(
        (name, other)
        for name, organ in organs.items()
        for other, second in organs.items()
        if name < other and ((organ.depth.array > 0) & (depth_on(second.depth, organ.depth.grid) > 0)).any()
    )
