"""A plan's whole structure set: a role for each ROI, its place in a prior, and its structures on a day."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from mreps.alignment.intensity import intensities_of
from mreps.base.errors import InputError
from mreps.base.organ import Organ
from mreps.imaging.volume import Scan
from mreps.io.files import Note
from mreps.io.images.scans import read_scan
from mreps.io.labels.sources import dicom_kind, resolved
from mreps.io.labels.structure_sets import read_structures
from mreps.io.standards import identify
from mreps.io.worlds import require_drawn_on, world_of
from mreps.mechanics.organs import Organ as Driver
from mreps.medial.warp import Warp
from mreps.radiotherapy.carrying import carried
from mreps.radiotherapy.roles import with_roles
from mreps.radiotherapy.structures import Structure, StructureSet
from mreps.segmentation.cohort import scan_digest
from mreps.segmentation.prior import Prior
from mreps.segmentation.result import Result
from mreps.workflows.batch import log
from mreps.workflows.inputs.cases import find_labelled_cases
from mreps.workflows.inputs.loading import with_series
from mreps.workflows.inputs.organs import named_organs

Roles = str | Sequence[str] | Mapping[str, str]
"""`"NAME=ROLE"` or `"NAME=RULE"`, several of them, or {name: role or rule}."""


def chosen_roles(roles: Roles) -> dict[str, str]:
    if isinstance(roles, Mapping):
        return dict(roles)
    parts = [text.partition("=") for text in ([roles] if isinstance(roles, str) else roles)]
    if odd := ["".join(one) for one in parts if not (one[0].strip() and one[2].strip())]:
        raise InputError(
            f'"{odd[0]}" is no role. Write NAME=ROLE or NAME=RULE, as in Nodes=warp or "PTV=CTV + 7".'
        )
    return {name.strip(): how for name, _, how in parts}


def plan_structures(path: Path, scan: Scan, roles: Mapping[str, str], note: Note) -> tuple[Structure, ...]:
    """Return every ROI of a structure set with its role, and log what becomes of each."""
    drawn = read_structures(path, scan.grid, note)
    structures = with_roles(
        drawn, scan.image, is_ct(scan), [one.name for one in drawn if identify(one.name)], roles
    )
    for one in structures:
        log.info("%s: %s", one.name, one.fate)
    if not any(one.role == "mrep" for one in structures):
        raise InputError("No structure of the plan is taken for an organ. Name one: --role NAME=mrep.")
    return structures


def whole_plan(images: Any, labels: Any, series: str | None, roles: Mapping[str, str]) -> StructureSet | None:
    """Return every ROI, if the inputs of `train` are one scan and its RTSTRUCT."""
    try:
        first, *others = find_labelled_cases(images, labels, (), series=series)
        path = resolved(first.labels, ())
    except InputError:  # without an organ's name to go by, the fault may be none
        return None
    if others or dicom_kind(path) != "RTSTRUCT":
        return None
    image = with_series(first).image
    require_drawn_on(world_of(path), world_of(image), path.name, lambda _: None)
    scan = read_scan(image, series=first.series)
    structures = plan_structures(path, scan, roles, lambda text: log.warning("%s", text))
    return StructureSet(structures, scan_digest(scan), np.eye(4))


def organs_of(plan: StructureSet) -> tuple[Organ, ...]:
    """Return those that get m-reps. One whose name another had first is known by its number."""
    chosen = [one for one in plan.structures if one.role == "mrep"]
    return named_organs(
        {one.name: one.number if one.name.endswith(f" #{one.number}") else None for one in chosen}
    )


def remembering(prior: Prior, plan: StructureSet | None) -> Prior:
    """Return the prior with the plan's structures, while it is that patient's and holds that scan."""
    own = [one for one in prior.cohort.samples if plan and one.digest == plan.image_digest]
    if not (plan and own and prior.frame.one_patient):
        return replace(prior, plan=None) if prior.plan else prior
    structures = tuple(
        replace(one, role="warp") if one.role == "mrep" and one.name not in prior.organs else one
        for one in plan.structures
    )
    return replace(prior, plan=StructureSet(structures, plan.image_digest, own[0].prior_to_scan))


def structures_on(result: Result, scan: Scan, prior: Prior | None) -> tuple[Structure, ...]:
    """Return the whole structure set of a day; nothing unless the result has all the organs of such a prior.

    A prior holds too little of the planning scan for the images to refine this warp.
    """
    plan = prior.plan if prior else None
    drawn = {one.name: one.surface for one in plan.structures if one.role == "mrep"} if plan else {}
    if not (plan and drawn.keys() <= result.organs.keys()):
        return ()
    organs = {name: result.organs[name] for name in drawn}
    drivers = [
        Driver(planned, organ.model.surface if organ.cut else organ.surface)
        for name, organ in organs.items()
        if organ.verdict.usable and (planned := drawn[name])
    ]
    if not drivers:
        return ()
    warp = Warp.driven(drivers, result.prior_to_scan @ np.linalg.inv(plan.prior_to_scan))
    found = {name: organ.surface if organ.verdict.usable else None for name, organ in organs.items()}
    return carried(plan.structures, found, warp, warp.background, scan.image if is_ct(scan) else None)


def is_ct(scan: Scan) -> bool:
    """Whether its values are Hounsfield units, which show where bone and air are."""
    return scan.modality != "mr" and intensities_of(scan.image).hounsfield
