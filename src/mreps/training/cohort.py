"""From labelled scans to a cohort: aligned, cropped round each organ, and fitted."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from mreps.base.arrays import Array
from mreps.base.errors import InputError
from mreps.base.executor import SERIAL, Executor, outcomes
from mreps.base.progress import Progress, part, silent, tracked
from mreps.fitting.landmarks import ties_of
from mreps.fitting.mask import Fit
from mreps.fitting.outliers import scored
from mreps.fitting.population import fit_population, fit_to_prior
from mreps.fitting.seed import FigureChoice
from mreps.fitting.target import Target
from mreps.imaging.marks import Landmarks
from mreps.imaging.masks import organ_mask
from mreps.imaging.transforms import affine, scale_of
from mreps.imaging.volume import Scan, Volume
from mreps.segmentation.alignment.frame import Frame, Placement, choose_frame
from mreps.segmentation.cohort import Cohort, Organ, Region, Sample, scan_digest
from mreps.shape.prior import ShapePrior
from mreps.training.cases import Case, CaseSource

FRAME_CASES = 4
FINEST = 1 / 28  # of the side of a cube as large as the organ: finer voxels are averaged
SURROUNDINGS = 0.7  # how much image is kept round an organ, in its root mean square radii


@dataclass(frozen=True, eq=False)
class Gathering:
    cohort: Cohort
    kept: tuple[int, ...]  # the source of each sample
    failures: dict[int, str]
    notes: dict[int, tuple[str, ...]]


@dataclass(frozen=True, eq=False)
class Cropped:
    """A case that is aligned and cropped, and not yet fitted."""

    digest: str
    placement: Placement
    scans: dict[str, Scan]
    masks: dict[str, Volume]
    landmarks: Landmarks | None
    notes: tuple[str, ...]

    def sample(self, fits: dict[str, Fit]) -> Sample:
        regions = {name: Region(self.scans[name], self.masks[name], fit) for name, fit in fits.items()}
        return Sample(self.digest, self.placement.matrix, regions, self.landmarks)


def gather(
    sources: Sequence[CaseSource],
    organs: Sequence[Organ],
    *,
    align: str = "auto",
    modality: str = "auto",
    figure: FigureChoice = "auto",
    executor: Executor = SERIAL,
    progress: Progress = silent,
) -> Gathering:
    """Align and fit the cases. One that cannot be used is listed with the reason, and costs no other."""
    progress(0, "Choosing the alignment")
    frame = _frame(sources, align, modality)
    cropping = outcomes(executor, partial(cropped, frame=frame), sources)
    found = dict(enumerate(tracked(cropping, len(sources), part(progress, 0.05, 0.35), "Aligning")))
    failures = {number: str(error) for number, error in found.items() if isinstance(error, InputError)}
    cases = {number: case for number, case in found.items() if isinstance(case, Cropped)}
    fits: dict[int, dict[str, Fit]] = {number: {} for number in cases}
    for done, organ in enumerate(organs):
        having = {number: case for number, case in cases.items() if organ.name in case.masks}
        if not having:
            causes = [*failures.values(), *(note for case in cases.values() for note in case.notes)]
            raise InputError(
                f"No case has a usable {organ.name}. {next(iter(causes), 'Check its label value or name.')}"
            )
        inward = [np.linalg.inv(case.placement.matrix) for case in having.values()]
        fitted = fit_population(
            [
                case.masks[organ.name].transformed(matrix)
                for case, matrix in zip(having.values(), inward, strict=True)
            ],
            figure=figure,
            landmarks=[
                case.landmarks and case.landmarks.transformed(matrix)
                for case, matrix in zip(having.values(), inward, strict=True)
            ],
            executor=executor,
            progress=part(progress, 0.35 + 0.65 * done / len(organs), 0.35 + 0.65 * (done + 1) / len(organs)),
        )
        for (number, case), fit in zip(having.items(), fitted, strict=True):
            fits[number][organ.name] = _in_world(fit, case.placement.matrix)
    samples = tuple(case.sample(fits[number]) for number, case in cases.items())
    frame = frame.calibrated([case.placement for case in cases.values()])
    return Gathering(
        Cohort(frame, tuple(organs), samples),
        tuple(cases),
        failures,
        {number: case.notes for number, case in cases.items()},
    )


def refit(cohort: Cohort, index: int, organ: str) -> Cohort:
    """Fit one case's organ afresh, from the statistics of the others."""
    sample = cohort.samples[index]
    others = cohort.without(index) if len(cohort.having(organ)) > 1 else cohort
    fit = fitted_like(others, organ, sample.regions[organ].mask, sample.landmarks, sample.to_world)
    sample = replace(sample, regions=sample.regions | {organ: replace(sample.regions[organ], fit=fit)})
    return rescored(replace(cohort, samples=(*cohort.samples[:index], sample, *cohort.samples[index + 1 :])))


def fitted_like(
    cohort: Cohort, organ: str, mask: Volume, landmarks: Landmarks | None, to_world: Array
) -> Fit:
    """Fit a mask in correspondence with a cohort."""
    inward = np.linalg.inv(to_world)
    target = Target.of(mask.transformed(inward), landmarks and landmarks.transformed(inward))
    shape = ShapePrior.learn([sample.model(organ) for sample in cohort.having(organ)])
    return _in_world(fit_to_prior(target, shape.leading(0.9), landmark_ties(cohort, organ)), to_world)


def landmark_ties(cohort: Cohort, organ: str) -> dict[str, int]:
    samples = cohort.having(organ)
    return ties_of(
        [sample.regions[organ].fit.model for sample in samples], [sample.landmarks for sample in samples]
    )


def rescored(cohort: Cohort) -> Cohort:
    """Bring the outlier scores up to date."""
    fits = {
        organ.name: iter(scored([one.regions[organ.name].fit for one in cohort.having(organ.name)]))
        for organ in cohort.organs
    }
    samples = (
        replace(
            sample,
            regions={name: replace(region, fit=next(fits[name])) for name, region in sample.regions.items()},
        )
        for sample in cohort.samples
    )
    return replace(cohort, samples=tuple(samples))


def cropped(
    source: CaseSource, frame: Frame, *, training: bool = True, other_patient: bool = False
) -> Cropped:
    case = _cleaned(source())
    placement = frame.place(
        case.scan, landmarks=case.landmarks, training=training, other_patient=other_patient
    )
    scans = {name: _surroundings(case.scan, mask) for name, mask in case.masks.items()}
    return Cropped(
        scan_digest(case.scan), placement, scans, case.masks, case.landmarks, case.notes + placement.notes
    )


def _surroundings(scan: Scan, mask: Volume) -> Scan:
    """Keep the image round an organ, and no more voxels of it than the image matches can use."""
    points = _points(mask)
    size = np.sqrt(points.var(axis=0).sum())
    near = scan.around(points, SURROUNDINGS * size + 10 * scan.grid.spacing.min())
    finest = FINEST * np.cbrt(mask.array.sum() * mask.grid.voxel_mm3)
    return replace(near, channels=tuple(_binned(channel, finest) for channel in near.channels))


def _binned(image: Volume, spacing: float) -> Volume:
    factors = np.clip(spacing // image.grid.spacing, 1, image.grid.shape).astype(int)
    if factors.max() == 1:
        return image
    counts = np.array(image.grid.shape) // factors
    blocks = image.array[tuple(map(slice, counts * factors))].reshape(
        np.column_stack([counts, factors]).ravel()
    )
    means = blocks.mean(axis=(1, 3, 5), dtype=np.float32)
    means = means if image.array.dtype.kind == "f" else np.rint(means).astype(image.array.dtype)
    return Volume(means, image.matrix @ affine(np.diag(factors), (factors - 1) / 2))


def _cleaned(case: Case) -> Case:
    masks, notes, faults = {}, list(case.notes), []
    for name, mask in case.masks.items():
        try:
            organ, remarks = organ_mask(mask)
            if case.scan.grid.contains(_points(organ)).mean() < 0.5:
                raise InputError("It lies outside the image. Check that the labels belong to this scan.")
            masks[name] = organ
            notes += [f"{name}: {remark}" for remark in remarks]
        except InputError as error:
            faults.append(f"{name} was skipped: {error}")
    if not masks:
        raise InputError(next(iter(faults), "None of the organs is labelled in this case."))
    return replace(case, masks=masks, notes=(*notes, *faults))


def _points(mask: Volume) -> Array:
    index = np.argwhere(mask.array)
    return mask.grid.world(index[np.random.default_rng(0).permutation(len(index))[:3000]])


def _frame(sources: Sequence[CaseSource], align: str, modality: str) -> Frame:
    cases, failure = [], InputError("There are no cases to train on.")
    for source in sources:
        try:
            cases.append(_cleaned(source()))
        except InputError as error:
            failure = error
        if len(cases) == FRAME_CASES:
            break
    if not cases:
        raise failure
    points = [np.concatenate([_points(mask) for mask in case.masks.values()]) for case in cases]
    marks = [case.landmarks for case in cases]
    return choose_frame(
        [case.scan for case in cases], points, align=align, modality=modality, landmarks=marks
    )


def _in_world(fit: Fit, to_world: Array) -> Fit:
    scale = scale_of(to_world)
    return replace(
        fit,
        model=fit.model.transformed(to_world),
        rms_mm=fit.rms_mm * scale,
        worst_mm=fit.worst_mm * scale,
        distances=fit.distances * scale,
    )
