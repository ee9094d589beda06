"""Segmenting one organ of a scan whose placement is known."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from mreps.base.arrays import Array
from mreps.base.choices import Stage
from mreps.base.errors import InputError
from mreps.fitting.drawing import Drawing
from mreps.fitting.landmarks import Pins
from mreps.imaging.marks import Contour, Landmarks
from mreps.imaging.volume import Scan
from mreps.medial.mrep import MRep
from mreps.segmentation.boundary.detail import offsets_for, shifts_to
from mreps.segmentation.boundary.finishing import in_world
from mreps.segmentation.doubt.signs import signs_of
from mreps.segmentation.options import STAGES, Options
from mreps.segmentation.prior import OrganPrior
from mreps.segmentation.result import OrganResult
from mreps.segmentation.stages import CLOSE, Search

RELIABLE = (0.67, 1.2)  # held-out errors, in voxels, at which detail is followed fully and not at all
LEAST_SEEN = 0.1  # of an organ's boundary


def search_for(
    organ: OrganPrior,
    scan: Scan,
    placement: Array,
    marks: Sequence[Contour],
    options: Options,
    landmarks: Landmarks | None = None,
) -> Search:
    """Carry a scan and the user's marks into the prior's frame."""
    inward = np.linalg.inv(placement)
    scan, marks = scan.transformed(inward), [mark.transformed(inward) for mark in marks]
    drawing = Drawing.of(marks, organ.spacing_mm, scan.grid) if marks else None
    pins = Pins.named(landmarks.transformed(inward), organ.ties, organ.shape.mean) if landmarks else None
    return Search(organ, organ.source(scan), drawing, options.match, [pins] if pins and pins.names else [])


def require_seen(name: str, guess: MRep, scan: Scan, placement: Array) -> None:
    if scan.grid.contains(guess.transformed(placement).tips).mean() < LEAST_SEEN:
        raise InputError(f"The {name} lies outside this image's field of view. Use a scan that shows it.")


def stages_until(last: Stage) -> tuple[Stage, ...]:
    return STAGES[1 : STAGES.index(last) + 1]


def run_stages(
    search: Search,
    model: MRep,
    todo: Sequence[Stage],
    placement: Array,
    *,
    start: str,
    earlier: Mapping[str, MRep] | None = None,
    tolerance_mm: float,
) -> OrganResult:
    """Run these stages from a model in the prior's frame, and return the result in the scan's world."""
    prior, stages = search.prior, dict(earlier or {"start": model})
    if "object" in todo:
        stages["object"] = model = search.object_stage(model)
    if "atom" in todo:
        stages["atom"] = model = search.atom_stage(model)
    if search.evidence is None:
        search.look(model, CLOSE * prior.spacing_mm)
    offsets = voxel_stage(search, model) if "voxel" in todo else np.zeros(len(model.surface.vertices))
    surface = model.surface.offset(offsets)
    signs = signs_of(search, model, surface)
    usual_clarity = 0.0 if search.choice == "quantiles" else prior.clarity
    risk = prior.doubt.risk(signs, model.mesh, prior.spacing_mm, usual_clarity)
    if search.drawing:
        risk = risk.given(search.drawing, surface, 3 * prior.spacing_mm)
    grid = search.source.scan.grid.transformed(placement)
    result = in_world(
        model, offsets, risk, placement, grid, start=start, stages=stages, tolerance_mm=tolerance_mm
    )
    return replace(result, notes=result.notes + prior.doubt.remarks(signs, usual_clarity))


def voxel_stage(search: Search, model: MRep) -> Array:
    """Return offsets that meet the drawing, and follow the last evidence as far as it is reliable."""
    prior, (shifts, trust) = search.prior, np.zeros((2, len(model.surface.vertices)))
    for evidence, weight in search.blend or ([(search.evidence, 1.0)] if search.evidence else []):
        own, trusted = shifts_to(evidence, model)
        shifts, trust = shifts + weight * trusted * own, trust + weight * trusted
    reliable = np.interp(search.error_mm / prior.spacing_mm, RELIABLE, (1, 0))
    return offsets_for(
        model, reliable * shifts / np.maximum(trust, 1e-9), trust, search.drawing, search.source.scan.grid
    )
