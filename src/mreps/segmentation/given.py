"""Labels from any source: judging them against the image, and taking them as one more image match."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from scipy import ndimage

from mreps.appearance.evidence import MARGIN, Evidence
from mreps.base.arrays import Array
from mreps.base.errors import InputError
from mreps.fitting.medial import medial_model
from mreps.fitting.rough import rough_model
from mreps.fitting.target import Target
from mreps.imaging.boundary import Boundary
from mreps.imaging.depths import depth_of, depth_on, moments, solid, surface_of
from mreps.imaging.masks import occupied_box
from mreps.imaging.resampling import averaged, coarsened
from mreps.imaging.volume import Grid, Volume
from mreps.medial.mrep import MRep
from mreps.segmentation.ends import faces_cutting, trimmed
from mreps.segmentation.no_prior import model_of
from mreps.segmentation.result import OrganResult, Result
from mreps.segmentation.separation import separated
from mreps.segmentation.stages import boundary_of
from mreps.uncertainty.risk import ELSEWHERE, UNUSUAL, Risk
from mreps.uncertainty.verdict import GOOD_FROM, Alarm, Verdict, dice_lost, error_share

Labels = Mapping[str, Volume]
"""For each organ a mask, or a map of probabilities, in the scan's world."""

SLACK = (
    1.5,
    0.02,
)  # a sound label's lost Dice against a result: at most so many times the result's, and so much
ISLANDS = 0.01  # the share of a label's volume in other pieces from which it is called to notice
BELIEVED = (
    1.5,
    3.5,
)  # gaps from a result, in its likely errors, at which a label is followed fully and not at all
SMOOTH = 0.12  # radii over which that gap is averaged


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
    if own is None or own.verdict.grade == "failed" or _is_sound(_dice(depth, own), own):
        return _judged(depth, _model(depth, own, grid), own, grid, tolerance_mm)
    depth = _believed(depth, own)
    organ = own.reshaped(depth)
    return replace(
        organ, start="given", model=medial_model(own.model, boundary_of(Evidence(depth, 1.0), grid))
    )


def _believed(label: Volume, own: OrganResult) -> Volume:
    """Return the result's depth, moved to the label's as far as the gap is within its own likely error."""
    depth = own.depth
    gaps = depth_on(label, depth.grid) - depth.array
    coarse = coarsened(depth.grid, 2 * depth.grid.spacing.min())
    feet = own.surface.tree.query(coarse.world(np.moveaxis(np.indices(coarse.shape), 0, -1)), eps=2)[1]
    band = np.abs(depth.array) < 2 * depth.grid.spacing.min()
    sums, counts = (
        ndimage.gaussian_filter(
            averaged(depth.with_array(each), coarse).array, SMOOTH * moments(depth)[1] / coarse.spacing
        )
        for each in (np.abs(gaps) * band, band)
    )
    ratios = (sums + 1e-4 * np.abs(gaps).max()) / (counts + 1e-4) / own.risk.median_mm[feet]
    share = averaged(Volume(np.interp(ratios, BELIEVED, (1, 0)), coarse.matrix), depth.grid).array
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
    elif not _is_sound(dice, own):
        alarm = Alarm("doubtful", f"it differs from what the image shows (Dice {dice:.2f})")
    lost = np.sqrt(max((1 - dice) ** 2 - (1 - expected) ** 2, ((1 - expected) / 2) ** 2))
    verdict = Verdict(float(1 - lost), GOOD_FROM, alarm)
    return OrganResult(
        model, depth, surface, risk, verdict, tolerance_mm, "given", {"start": model}, planes=planes
    )


def _is_sound(dice: float, own: OrganResult) -> bool:
    return 1 - dice <= SLACK[0] * (1 - own.verdict.expected_dice) + SLACK[1]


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
    boundary = boundary_of(Evidence(depth, 1.0), grid)
    if own is None:
        return medial_model(model_of(depth), boundary)
    target = Target(depth.with_array(depth.array > 0), boundary, boundary, 0.0, None, ())
    return medial_model(
        own.model if _dice(depth, own) > GOOD_FROM else rough_model(target, own.model, {}), boundary
    )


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
