"""Posterior optimisation of organs, coarse to fine (Pizer et al., 3.4 and 3.5), in the prior's frame."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from mreps.appearance.evidence import Estimate, Evidence, fused
from mreps.appearance.matches import Pass
from mreps.appearance.view import Source
from mreps.base.choices import Stage
from mreps.fitting.data import on_boundary
from mreps.fitting.drawing import Drawing, through
from mreps.fitting.medial import medial_model
from mreps.fitting.optimiser import Optimiser
from mreps.fitting.regularity import mahalanobis
from mreps.fitting.system import Term
from mreps.imaging.boundary import Boundary
from mreps.imaging.depths import ball_radius, moments
from mreps.imaging.transforms import about, procrustes
from mreps.imaging.volume import Grid, Volume
from mreps.learning.lattice import lattice
from mreps.medial.mrep import MRep
from mreps.segmentation.kriging import CLOSE, NEAR, WIDE, conformed, misfit_mm
from mreps.segmentation.prior import OrganPrior
from mreps.segmentation.residue import with_smooth_residue

# The shape prior's weight at each step, for evidence with an error of 1 mm.
START_WEIGHTS = (1.3e-2, 1.3e-3, 4e-4)
OBJECT_WEIGHTS = (1.3e-2, 2.6e-3, 6e-4)
ATOM_WEIGHT, RESIDUE_WEIGHT = 2.6e-4, 5e-6
DRAWING_WEIGHT = 10  # against the evidence's 1
ERROR = 0.6  # voxels: the evidence's usual error
SHAPE_SDS = {"object": 0.5, "atom": 1.5}  # voxels: how far the boundary may lie from the m-rep's

UNSEEN_TRUST = 0.002


@dataclass(frozen=True, eq=False)
class Guidance:
    """What the user has said of one organ."""

    drawing: Drawing | None = None
    anchors: tuple[Term, ...] = ()  # such as landmarks

    @property
    def terms(self) -> list[Term]:
        return [*self.anchors, *([through(self.drawing, DRAWING_WEIGHT)] if self.drawing else [])]


@dataclass(frozen=True, eq=False)
class Course:
    """One organ's way through the stages so far."""

    estimate: Estimate
    stages: dict[str, MRep]
    evidence: tuple[Evidence, ...] = ()  # of each pass that found any
    shape: Volume | None = None  # the depth in the object stage's m-rep
    misfit_mm: float = 0.0  # by which the last evidence missed the drawing
    group: MRep | None = None  # the mean of the group that it was found to be in, posed

    @classmethod
    def starting(cls, model: MRep) -> "Course":
        return cls(Estimate(model), {"start": model})


def started(prior: OrganPrior, guidance: Guidance, guess: MRep) -> MRep:
    """Return the likeliest m-rep through the drawing and the anchors, about a guess."""
    if not guidance.terms:
        return guess
    optimiser, model = Optimiser(prior.shape.chart, steps=1), guess
    for weight in START_WEIGHTS:
        model = optimiser.descend(
            model, [*guidance.terms, _typical(prior, guess, weight * (0.04 * guess.size_mm) ** 2)]
        ).model
    return replace(optimiser, steps=0).run(model, [], legal=guess).model


def after_pass(
    step: Pass,
    source: Source,
    priors: Mapping[str, OrganPrior],
    courses: Mapping[str, Course],
    guidance: Mapping[str, Guidance],
    names: Sequence[str],
    *,
    last: bool = False,
) -> dict[str, Course]:
    """Evaluate the matches round the named organs, and take each one's m-rep and solid to the evidence."""
    estimates = {name: course.estimate for name, course in courses.items()}
    answers = [evaluation(source, estimates, names) for evaluation in step.evaluations]
    found = {name: [answer[name] for answer in answers if name in answer] for name in names}
    return dict(courses) | {
        name: _advanced(courses[name], fused(*evidence), step, source, priors[name], guidance[name], last)
        for name, evidence in found.items()
        if evidence
    }


def _advanced(
    course: Course,
    evidence: Evidence,
    step: Pass,
    source: Source,
    prior: OrganPrior,
    guidance: Guidance,
    last: bool,
) -> Course:
    model, misfit, drawing = course.estimate.model, 0.0, guidance.drawing
    if drawing:
        misfit, evidence = (
            misfit_mm(evidence.depth, drawing),
            replace(
                evidence,
                depth=conformed(
                    evidence.depth, drawing, (WIDE, NEAR) if last else (WIDE, NEAR, CLOSE), evidence.sd
                ),
            ),
        )
    boundary = evidence.boundary or boundary_of(evidence, source.scan.grid)
    variance = step.stiffness * (ERROR * step.spacing_mm) ** 2
    data = [*guidance.anchors, on_boundary(boundary, reach_mm=3 * step.spacing_mm)]
    data += guidance.terms[-1:] if drawing and evidence.boundary else []
    group = course.group
    if step.stage == "object" and course.evidence:
        model = object_stage(
            prior, model, group or course.stages["start"], data, variance, OBJECT_WEIGHTS[-1:]
        )
    elif step.stage == "object":
        starts = [
            model,
            *(
                mean.transformed(procrustes(mean.tips, model.tips, scale=False))
                for mean in prior.shape.group_means
            ),
        ]
        if not (evidence.boundary or guidance.terms):
            starts = [_posed(start, evidence.depth, boundary) for start in starts]
        best, model = _likeliest(prior, starts, data, variance)
        group = starts[best] if best else None
    elif not last or evidence.boundary or "atom" not in course.stages:
        model = atom_stage(prior, model, data, variance)
    spacing = step.spacing_mm * (1.6 if last else 1)
    shape = model.signed_distance(lattice(source.scan.grid, spacing, model.tips, 3 * spacing), 3 * spacing)
    depth = fused(
        evidence, Evidence(shape, SHAPE_SDS[step.stage] * step.spacing_mm / np.sqrt(step.stiffness))
    ).depth
    return Course(
        Estimate(model, depth),
        course.stages | {step.stage: model},
        (*course.evidence, evidence),
        shape if step.stage == "object" else course.shape,
        misfit,
        group,
    )


def _likeliest(
    prior: OrganPrior, starts: Sequence[MRep], data: Sequence[Term], variance: float
) -> tuple[int, MRep]:
    """Run the object stage from each start; return the one with the best posterior, and its result."""
    models = [object_stage(prior, start, start, data, variance, OBJECT_WEIGHTS) for start in starts]
    if len(models) == 1:
        return 0, models[0]
    cost, weight = Optimiser(prior.shape.chart).cost, OBJECT_WEIGHTS[-1] * variance
    pairs = zip(starts, models, strict=True)
    best = int(np.argmin([cost(model, [*data, _typical(prior, start, weight)]) for start, model in pairs]))
    return best, models[best]


def object_stage(
    prior: OrganPrior,
    start: MRep,
    centre: MRep,
    data: Sequence[Term],
    variance: float,
    weights: Sequence[float],
) -> MRep:
    """Move the organ along the prior's leading modes, under its Mahalanobis distance from `centre`."""
    optimiser, model = Optimiser(prior.shape.chart, prior.space.basis, steps=1), start
    for weight in weights:
        model = optimiser.descend(model, [*data, _typical(prior, centre, weight * variance)]).model
    return Optimiser(prior.shape.chart, steps=0).run(model, [], legal=start).model


def atom_stage(prior: OrganPrior, start: MRep, data: Sequence[Term], variance: float) -> MRep:
    """Let every atom move from the object stage's result, under the statistics of their residues."""
    chart = prior.shape.chart
    residues = mahalanobis(prior.residues.precision, RESIDUE_WEIGHT * variance, chart.log(start))
    return (
        Optimiser(chart, steps=2)
        .run(start, [*data, _typical(prior, start, ATOM_WEIGHT * variance), residues])
        .model
    )


def voxel_stage(
    course: Course, source: Source, guidance: Guidance, until: Stage, spacing_mm: float
) -> Estimate:
    """Return the last m-rep and its solid. Only in the voxel stage does that differ from the m-rep's own."""
    model, depth = course.estimate.model, course.estimate.depth
    if until != "voxel" or depth is None:
        grid = lattice(source.scan.grid, spacing_mm, model.tips, 4 * spacing_mm)
        depth = model.signed_distance(grid, 4 * spacing_mm)
        if until != "voxel":
            return Estimate(model, depth)
    if guidance.drawing:
        depth = conformed(depth, guidance.drawing, (CLOSE,) if course.evidence else (NEAR, CLOSE))
    model = medial_model(model, boundary_of(Evidence(depth, 1.0), source.scan.grid))
    return Estimate(model, depth if guidance.drawing else with_smooth_residue(depth, model))


def boundary_of(evidence: Evidence, scan: Grid) -> Boundary:
    """Return the evidence's boundary, trusted less where it is unsure, and hardly at all off the image."""
    found = Boundary.of_field(evidence.depth).thinned(4000)
    sds = evidence.sd_at(found.points)
    trust = np.clip(np.median(sds) / sds, 0.1, 1) * np.where(scan.contains(found.points), 1, UNSEEN_TRUST)
    return replace(found, trust=trust)


def _posed(model: MRep, depth: Volume, boundary: Boundary) -> MRep:
    """Return an m-rep with the place and size of a solid, unless the image cuts that."""
    if np.mean(boundary.trust == boundary.trust.min()) > 0.1 and boundary.trust.min() < 0.1:
        return model
    own, radius = model.coarse_boundary, moments(depth)[1]
    here, there = (
        np.average(points, axis=0, weights=areas)
        for points, areas in ((own.points, own.areas), (boundary.points, boundary.areas))
    )
    return model.transformed(
        about(np.eye(3) * np.clip(radius / ball_radius(model.volume_mm3), 0.6, 1.7), here, there)
    )


def _typical(prior: OrganPrior, centre: MRep, weight: float) -> Term:
    return mahalanobis(prior.space.precision, weight, prior.shape.chart.log(centre))
