"""Segmenting one organ from a few contours, with no prior."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mreps.base.arrays import Array, norm
from mreps.base.errors import InputError
from mreps.base.progress import Progress, silent
from mreps.fitting.drawing import Drawing, sections_of
from mreps.imaging.boundary import Boundary
from mreps.imaging.marks import Contour
from mreps.imaging.volume import Grid, Scan
from mreps.segmentation.boundary.detail import offsets_for
from mreps.segmentation.boundary.finishing import in_world
from mreps.segmentation.doubt.risk import Risk
from mreps.segmentation.no_prior.doubt import risk_of, signs_of
from mreps.segmentation.no_prior.field import Field, grid_for
from mreps.segmentation.no_prior.fit import fitted, solid
from mreps.segmentation.no_prior.loft import Loft, stack_frame
from mreps.segmentation.no_prior.look import Look
from mreps.segmentation.no_prior.search import searched
from mreps.segmentation.options import Options
from mreps.segmentation.result import OrganResult

MOST_PINS = 300
MISSED_VOXELS = 2  # a contour missed by more gets a note


def segment_from_contours(
    scan: Scan, contours: Sequence[Contour], options: Options, progress: Progress = silent
) -> OrganResult:
    """Complete an organ from contours that have passed `check_contours` with `least=2`.

    Until "start", the image does not move the boundary; until "voxel", there are no offsets.
    """
    progress(0, "Joining the contours")
    contours, notes = _without_tunnel(contours)
    inward = stack_frame(sections_of(contours), scan.grid)
    seen, marks = scan.transformed(inward), [contour.transformed(inward) for contour in contours]
    field, drawing = _first_shape(marks, seen.grid)
    progress(0.1, "Learning the organ's look")
    look = Look.learn(seen, drawing, field.first)
    progress(0.4, "Searching the image")
    found = solid(field.first if options.until == "start" else searched(field, look))
    progress(0.6, "Fitting the m-rep")
    boundary = Boundary.of_field(found)
    start, model = fitted(found, boundary, drawing)
    offsets = np.zeros(len(model.surface.vertices))
    if options.until == "voxel":
        shifts = found.sample(model.surface.vertices)
        offsets = offsets_for(model, shifts, np.ones_like(offsets), drawing, seen.grid)
    surface = model.surface.offset(offsets)
    signs = signs_of(surface, model.mesh, boundary, field, look, drawing)
    risk = risk_of(signs, field.spacing, scan.grid.spacing.min())
    vertices, _, misses = drawing.gaps(surface)
    if (worst := np.abs(misses).max()) > MISSED_VOXELS * seen.grid.voxel_mm3 ** (1 / 3):
        notes += (f"One smooth organ cannot follow every contour: it misses one by {worst:.1f} mm.",)
    result = in_world(
        model,
        offsets,
        _at_least(risk, vertices, np.abs(misses)),
        np.linalg.inv(inward),
        scan.grid,
        start="contours",
        stages={"start": model} if options.until == "start" else {"start": start, "atom": model},
        tolerance_mm=options.tolerance_mm,
    )
    progress(1, "Done")
    return replace(result, contours=tuple(contours), notes=notes + result.notes)


def _first_shape(contours: Sequence[Contour], image: Grid) -> tuple[Field, Drawing]:
    loft = Loft.of(contours, float(norm(image.matrix[2, :3])))
    grid = grid_for(loft, np.concatenate([contour.points for contour in contours]))
    if loft.radii.max() < grid.spacing[0]:
        raise InputError(
            "The contours are too small for how far apart they lie. Draw a larger one between them."
        )
    drawing = Drawing.of(contours, min(grid.spacing[0], image.spacing.min()), image)
    if not (drawing.section >= 0).any():
        raise InputError("The contours follow only the image's edge. Draw them round the organ.")
    stride = max(len(drawing.points) // MOST_PINS + 1, round(grid.spacing[0] / drawing.step_mm))
    return Field(loft, grid, drawing.points[::stride]), drawing


def _without_tunnel(contours: Sequence[Contour]) -> tuple[Sequence[Contour], tuple[str, ...]]:
    """Drop the holes if most sections have one. An m-rep may have a dent, but no tunnel."""
    holes = [
        [contour for contour, hole in zip(section.contours, section.holes(), strict=True) if hole]
        for section in sections_of(contours)
    ]
    if 2 * sum(map(bool, holes)) <= len(holes):
        return contours, ()
    dropped = {hole.points.tobytes() for some in holes for hole in some}
    kept = [contour for contour in contours if contour.points.tobytes() not in dropped]
    return kept, ("The holes in the contours were filled: the organ is modelled as a solid.",)


def _at_least(risk: Risk, vertices: Array, errors_mm: Array) -> Risk:
    median = risk.median_mm.copy()
    np.maximum.at(median, vertices, errors_mm)
    return replace(risk, median_mm=median)
