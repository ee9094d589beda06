"""Moving part of a result's boundary: the m-rep follows as far as it can, and the offsets do the rest."""

from dataclasses import fields, replace

import numpy as np

from mreps.appearance.evidence import Evidence
from mreps.base.arrays import Array, dot, norm
from mreps.fitting.data import on_boundary
from mreps.fitting.optimiser import Optimiser
from mreps.fitting.regularity import geodesic, orthogonality, smoothness
from mreps.fitting.system import System, Term
from mreps.imaging.boundary import Boundary
from mreps.imaging.surface import Surface
from mreps.imaging.volume import Grid
from mreps.medial.mrep import MRep
from mreps.medial.tangent import Chart
from mreps.segmentation.boundary.detail import offsets_for, shifts_to, uncrossed
from mreps.segmentation.boundary.trimming import clear_planes, faces_cutting, flat_ends_among, offset_limit
from mreps.segmentation.result import OrganResult

SLIDING = 0.02  # the cost of a miss along the boundary, against one across it
STIFFNESS = 0.01
VOUCHED_MM = 0.05  # the likely error where the user has vouched for the boundary
LINEAR = 0.15  # of the organ's size: one step is enough for a smaller shift
UNTRIMMED = "The boundary could not be cut flat, at its ends or the image's edge, without crossing itself."
FIRM = 0.03  # the share of the boundary that a pinned vertex weighs as


def reshaped(organ: OrganResult, shifts: Array, grid: Grid, pinned: Array) -> OrganResult:
    """Return the organ with its vertices shifted, most exactly the `pinned` ones. Other atoms stay put."""
    model, now = organ.model, organ.untrimmed
    wanted = Surface(now.vertices + shifts, now.triangles)
    offsets = _offsets_to(wanted, model)
    fine = np.abs(offsets) <= offset_limit(model.surface, grid)
    if not fine[shifts.any(axis=1)].all() or np.abs(shifts).max() > grid.spacing.min():
        model = _following(model, shifts, wanted.normals, pinned)
        offsets = _offsets_to(wanted, model)
    return with_boundary(organ, model, offsets, grid)


def refitted(organ: OrganResult, target: Boundary, free: Array, grid: Grid, start: MRep) -> OrganResult:
    """Return the organ fitted to a whole boundary, which is its own except at the `free` vertices."""
    terms = [on_boundary(target, fine=True), orthogonality(0.004), *_regular(start, STIFFNESS)]
    model = replace(_optimiser(start, free), steps=6, stiffness=1).run(start, terms, legal=organ.model).model
    shifts, trust = shifts_to(Evidence(target), model)
    offsets = np.where(
        free,
        offsets_for(model, shifts, 5 * trust, None, grid),
        _offsets_to(organ.untrimmed, model),
    )
    before = organ.model.surface.tree.query(model.surface.vertices)[1]  # vertices slide, and doubt does not
    risk = replace(organ.risk, median_mm=organ.risk.median_mm[before], reasons=organ.risk.reasons[before])
    return with_boundary(replace(organ, risk=risk), model, offsets, grid)


def settled(organ: OrganResult, sure: Array, error_mm: float = VOUCHED_MM) -> OrganResult:
    """Return the organ with each vertex's likely error brought down to `error_mm`, by a share `sure`."""
    likely = organ.risk.median_mm
    return replace(
        organ, risk=replace(organ.risk, median_mm=likely - sure * np.maximum(likely - error_mm, 0))
    )


def joined(first: Boundary, some: Array, second: Boundary, others: Array | slice) -> Boundary:
    """Return one boundary made of parts of two."""
    return Boundary(
        *(
            np.concatenate([getattr(first, part.name)[some], getattr(second, part.name)[others]])
            for part in fields(first)
        )
    )


def with_boundary(organ: OrganResult, model: MRep, offsets: Array, grid: Grid) -> OrganResult:
    """Return the organ with another legal m-rep, and as much of these offsets as is allowed."""
    limit = offset_limit(model.surface, grid)
    kept = np.abs(offsets - organ.offsets) < 1e-9
    offsets = np.where(kept, organ.offsets, np.clip(offsets, -limit, limit))
    whole = model.surface.offset(offsets)
    faces = faces_cutting(grid, whole)
    wanted = clear_planes(whole, model.mesh, (*flat_ends_among(organ.planes), *faces))
    offsets, planes = uncrossed(model, offsets, wanted)
    notes = (
        (*organ.notes, UNTRIMMED)
        if len(planes) < len(wanted) and UNTRIMMED not in organ.notes
        else organ.notes
    )
    return replace(organ, model=model, offsets=offsets, planes=planes, cut=bool(faces), notes=notes)


def _offsets_to(wanted: Surface, model: MRep) -> Array:
    surface = model.surface
    between = wanted.normals + surface.normals
    return dot(wanted.vertices - surface.vertices, between) / np.maximum(dot(surface.normals, between), 0.5)


def _following(model: MRep, shifts: Array, normals: Array, pinned: Array) -> MRep:
    surface = model.surface
    shares = surface.areas / surface.areas.sum()
    shares[pinned] += FIRM / np.sqrt(max(len(pinned), 1))
    terms = [_towards(surface.vertices + shifts, normals, shares), *_regular(model, STIFFNESS)]
    steps = 1 if np.abs(shifts).max() < LINEAR * model.size_mm else 2
    return replace(_optimiser(model, norm(shifts) > 0), steps=steps).run(model, terms).model


def _optimiser(model: MRep, free: Array) -> Optimiser:
    """Return an optimiser that moves only the atoms under these vertices."""
    chart, spokes = Chart(model), model.mesh.blend.T @ free > 0
    moving = np.isin(chart.atom_of, model.figure.wiring.spoke_atom[spokes])
    return Optimiser(chart, np.eye(chart.dimension, dtype=np.float32)[moving])


def _regular(model: MRep, stiffness: float) -> list[Term]:
    return [smoothness(model, stiffness, 3 * stiffness), geodesic(model, 0.002)]


def _towards(goals: Array, normals: Array, shares: Array) -> Term:
    def term(system: System) -> None:
        away, spokes = system.model.surface.vertices - goals, system.model.figure.spokes
        system.add_planes(np.arange(len(goals)), normals, dot(away, normals), shares)
        tips, axes = np.repeat(np.arange(spokes), 3), np.tile(np.eye(3), (spokes, 1))
        system.add_planes(tips, axes, away[:spokes].ravel(), np.full(len(tips), SLIDING / spokes))

    return term
