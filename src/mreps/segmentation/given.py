"""Labels from any source: judging them against the image, and taking them as one more image match."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import ndimage

from mreps.appearance.evidence import MARGIN
from mreps.base.errors import InputError
from mreps.fitting.rough import model_of
from mreps.imaging.boundary import Boundary
from mreps.imaging.depths import depth_of, depth_on, moments, solid, surface_of
from mreps.imaging.masks import occupied_box
from mreps.imaging.resampling import averaged, coarsened
from mreps.imaging.surface import Surface
from mreps.imaging.volume import Grid, Volume
from mreps.medial.mrep import MRep
from mreps.segmentation.comparing import Comparison, allowances
from mreps.segmentation.ends import faces_cutting, trimmed
from mreps.segmentation.relaying import model_on
from mreps.segmentation.result import OrganResult, Result
from mreps.segmentation.separation import separated
from mreps.uncertainty.risk import ELSEWHERE, UNUSUAL, Risk
from mreps.uncertainty.verdict import GOOD_FROM, Alarm, Verdict, dice_lost, error_share

Labels = Mapping[str, Volume]
"""For each organ a mask, or a map of probabilities, in the scan's world."""
Rematching = Callable[[str, Volume], Volume | None]
"""Given an organ and a depth, the depth that the image shows round it."""

ISLANDS = 0.01  # the share of a label's volume in other pieces from which it is called to notice
BELIEVED = (1.5, 3.0)  # gaps, in allowances, at which a label is followed fully and not at all
SMOOTH = 0.12  # radii over which the gap is averaged


def checked(
    labels: Labels, own: Result | None, grid: Grid, tolerance_mm: float, rematch: Rematching | None = None
) -> Result:
    """Return the labels as they are, with doubt and verdicts. `own` is the scan's segmentation by a prior."""
    organs = {}
    for name, label in labels.items():
        depth = _depth(name, label)
        whole = solid(depth) or depth
        compared = _compared(name, depth, own, rematch)
        organ = _judged(depth, _model(whole, compared, grid), compared, grid, tolerance_mm)
        islands = np.sum((depth.array > 0) & (whole.array <= 0)) / np.sum(depth.array > 0)
        if islands > ISLANDS and organ.verdict.grade == "good":
            alarm = Alarm("doubtful", f"{islands:.0%} of it lies in islands")
            organ = replace(organ, verdict=replace(organ.verdict, alarm=alarm))
        organs[name] = organ
    return replace(own or Result({}), organs=organs, overlapping=_overlapping(organs))


def mended(
    labels: Labels, own: Result | None, grid: Grid, tolerance_mm: float, rematch: Rematching | None = None
) -> Result:
    """Return the labels without islands, and with the prior's boundary wherever theirs cannot be right."""
    organs = dict(own.organs) if own else {}
    for name, label in labels.items():
        if (label.array > 0.5).any() or name not in organs:
            depth = _depth(name, label)
            depth = solid(depth) or depth
            organs[name] = _mended(depth, _compared(name, depth, own, rematch), grid, tolerance_mm)
    return separated(replace(own, organs=organs) if own else Result(organs, overlapping=_overlapping(organs)))


def _compared(name: str, depth: Volume, own: Result | None, rematch: Rematching | None) -> Comparison | None:
    if own is None or name not in own.organs:
        return None
    return Comparison.of(depth, own.organs[name], rematch and partial(rematch, name))


def _mended(depth: Volume, compared: Comparison | None, grid: Grid, tolerance_mm: float) -> OrganResult:
    if compared is None or compared.reference.verdict.grade == "failed" or compared.is_sound:
        return _judged(depth, _model(depth, compared, grid), compared, grid, tolerance_mm)
    own = compared.reference
    if compared.is_off_all_round:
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
    ratios = np.abs(gaps) / averaged(Volume(allowances(own)[feet], coarse.index_to_world), depth.grid).array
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
    depth: Volume, model: MRep, compared: Comparison | None, grid: Grid, tolerance_mm: float
) -> OrganResult:
    """Return a solid as a result."""
    planes = faces_cutting(grid, depth)
    surface = surface_of(trimmed(depth, planes))
    risk, verdict = (
        _by_reference(surface, compared) if compared else _by_model(surface, model, depth.grid.spacing.min())
    )
    return OrganResult(
        model, depth, surface, risk, verdict, tolerance_mm, "given", {"start": model}, planes=planes
    )


def _by_model(surface: Surface, model: MRep, voxel_mm: float) -> tuple[Risk, Verdict]:
    """Doubt a boundary where its m-rep cannot follow it."""
    gaps = Boundary.of_surface(model.surface).distances(surface.vertices)
    risk = Risk(np.hypot(gaps / 2, voxel_mm / 2), 2.5, np.full(len(gaps), UNUSUAL), float(voxel_mm))
    return risk, Verdict(1 - dice_lost(error_share(surface, risk.median_mm)))


def _by_reference(surface: Surface, compared: Comparison) -> tuple[Risk, Verdict]:
    """Doubt a boundary where the image puts it elsewhere."""
    own, dice = compared.reference, compared.dice
    heights, feet = own.surface.heights(surface.vertices)
    gaps, (missed, nearest) = np.abs(heights), surface.heights(own.surface.vertices)
    np.maximum.at(gaps, nearest, np.abs(missed))
    unsure, expected = own.risk.median_mm[feet], own.verdict.expected_dice
    errors = np.hypot(gaps * gaps**2 / (gaps**2 + 2 * unsure**2), 0.6 * unsure)
    reasons = np.where(gaps > unsure, ELSEWHERE, own.risk.reasons[feet])
    alarm = None
    if own.verdict.grade == "failed":
        alarm = Alarm("doubtful", f"the prior cannot confirm it: in its own result, {own.verdict.reason}")
    elif not compared.is_sound:
        alarm = Alarm("doubtful", f"it differs from what the image shows (Dice {dice:.2f})")
    lost = np.sqrt(max((1 - dice) ** 2 - (1 - expected) ** 2, ((1 - expected) / 2) ** 2))
    return replace(own.risk, median_mm=errors, reasons=reasons), Verdict(float(1 - lost), GOOD_FROM, alarm)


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


def _model(depth: Volume, compared: Comparison | None, grid: Grid) -> MRep:
    return model_on(depth, compared.reference.model if compared else model_of(depth), grid)


def _overlapping(organs: Mapping[str, OrganResult]) -> tuple[tuple[str, str], ...]:
    """Labels that overlap as given stay so."""
    return tuple(
        (name, other)
        for name, organ in organs.items()
        for other, second in organs.items()
        if name < other and ((organ.depth.array > 0) & (depth_on(second.depth, organ.depth.grid) > 0)).any()
    )
