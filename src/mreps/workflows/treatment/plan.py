"""Everything that each day of a course needs of its plan."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from mreps.base.arrays import Array
from mreps.base.errors import InputError, Occupied
from mreps.base.executor import Executor
from mreps.base.progress import Progress, silent
from mreps.imaging.volume import Scan, Volume
from mreps.io.dicom.series import Series
from mreps.io.files import Note, Source, read_text, write_text
from mreps.io.labels.structure_sets import mask_of
from mreps.io.organs import match_name
from mreps.radiotherapy.histograms import points_within
from mreps.radiotherapy.structures import Structure
from mreps.segmentation.cohort import scan_digest
from mreps.segmentation.prior import Prior
from mreps.workflows.days import Anatomy, anatomy_of
from mreps.workflows.inputs.loading import prior_without_cases
from mreps.workflows.plans import Plan as Job
from mreps.workflows.resuming import digest, fingerprint
from mreps.workflows.segmentation import Segmentation
from mreps.workflows.train import train
from mreps.workflows.treatment.export import Export

PRIOR_FILE = "plan.mprior"
_TRAINED = ".plan"  # holds a digest of what the folder's prior was trained on


@dataclass(frozen=True, eq=False)
class Plan:
    series: Series
    structures: tuple[Structure, ...]
    prior: Prior
    organs: dict[str, str]  # the prior's name for each structure that it segments
    anatomy: Anatomy  # by the structures' names
    fraction: Volume | None  # one fraction's dose
    points: dict[str, Array]  # through each structure whose dose is followed
    volumes_ml: dict[str, float]  # that those points stand for
    key: str  # a fingerprint of all that bears on a day's outcome, but for the prior


def segmented(
    name: str, scan: Scan, prior: Prior, organs: Iterable[str], registration: Path | None = None
) -> Segmentation:
    """`registration` is a REG file that links the scan with one of the prior's."""
    job = Job.of(prior, dict.fromkeys(organs), registration=registration)
    return Segmentation.of(name, job.run(scan, {}, None, silent), scan, job.organs)


def prepared(
    export: Export,
    scan: Scan,
    structures: tuple[Structure, ...],
    fraction: Volume | None,
    prior: Prior,
    note: Note,
) -> Plan:
    """`structures` that the prior lacks follow the warp."""
    known = list(prior.organs)
    organs: dict[str, str] = {}
    for one in structures:
        if one.role == "mrep":
            if (place := match_name(one.name, known)) is None or known[place] in organs.values():
                note(f"The prior has no {one.name}, so that follows the warp.")
            else:
                organs[one.name] = known[place]
    if not organs:
        raise InputError("The prior has none of the plan's organs. Leave out --prior, and one is trained.")
    structures = tuple(
        replace(one, role="warp") if one.role == "mrep" and one.name not in organs else one
        for one in structures
    )
    found = renamed(anatomy_of(segmented("plan", scan, prior, organs.values())), organs)
    drawn = {one.name: one.surface for one in structures if one.surface and one.role not in ("skip", "couch")}
    samples = {name: points_within(surface, scan.grid) for name, surface in drawn.items()} if fraction else {}
    bodies = [one.name for one in structures if one.role == "body"]
    for name, (points, _) in samples.items():
        if (
            fraction
            and name not in bodies
            and (outside := 1 - np.mean(fraction.grid.contains(points))) > 0.01
        ):
            note(f"{outside:.0%} of {name} lies beyond the dose grid, and counts as getting none.")
    return Plan(
        export.series,
        structures,
        prior,
        organs,
        replace(found, boundaries={name: drawn[name] for name in organs}, failed=(), reviewed=(), scan=scan),
        fraction,
        {name: points for name, (points, _) in samples.items()},
        {name: volume for name, (_, volume) in samples.items()},
        fingerprint(scan_digest(scan), scan.grid, structures, fraction),
    )


def renamed(anatomy: Anatomy, organs: Mapping[str, str]) -> Anatomy:
    """Return a result's organs under the names of the plan's structures."""
    held = {name: own for name, own in organs.items() if own in anatomy.boundaries}
    return replace(
        anatomy,
        boundaries={name: anatomy.boundaries[own] for name, own in held.items()},
        models={name: anatomy.models[own] for name, own in held.items()},
        failed=tuple(name for name, own in held.items() if own in anatomy.failed),
        reviewed=tuple(name for name, own in held.items() if own in anatomy.reviewed),
    )


def prior_for(
    folder: Path,
    scan: Scan,
    structures: Sequence[Structure],
    given: Prior | Source | None,
    overwrite: bool,
    executor: Executor,
    progress: Progress,
) -> Prior:
    """Return the given prior, or the folder's, which is trained on the plan when first needed."""
    masks = {
        one.name: mask_of(one.surface, scan.grid) for one in structures if one.surface and one.role == "mrep"
    }
    own, file = scan_digest(scan), folder / PRIOR_FILE
    before = read_text(folder / _TRAINED).split() if (folder / _TRAINED).is_file() else []
    if before and before[0] != own and not overwrite:
        raise Occupied(f"{folder} holds the course of another planning scan.")
    if given is not None:
        write_text(folder / _TRAINED, " ".join([own, *before[1:]] if before[:1] == [own] else [own]))
        return prior_without_cases(given, executor, None, progress)
    if before != (now := [own, digest(masks)]) or not file.is_file():
        if file.exists() and not overwrite and before[1:]:
            raise Occupied(f"{file} was trained on other organs or contours than the plan has now.")
        train(
            {"plan": scan},
            {"plan": masks},
            dict.fromkeys(masks),
            out=file,
            overwrite=overwrite,
            jobs=executor,
            progress=progress,
        )
        write_text(folder / _TRAINED, " ".join(now))
    return prior_without_cases(file)
