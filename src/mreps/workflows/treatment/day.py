"""One day of a course: segment it, warp the plan onto it, and write its structure set."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from mreps.base.arrays import Array, norm
from mreps.base.errors import InputError
from mreps.base.words import listed
from mreps.imaging.frames import frame_hash
from mreps.imaging.surface import Surface
from mreps.imaging.transforms import apply
from mreps.imaging.volume import Scan, Volume
from mreps.io.dicom.rtstruct_export import write_structures
from mreps.io.files import Note
from mreps.io.images.scans import read_scan
from mreps.io.labels.structure_sets import read_structures
from mreps.io.stored.result_folders import any_report
from mreps.io.stored.results import RESULT_FILE
from mreps.mechanics.organs import moments
from mreps.medial.warp import Warp
from mreps.radiotherapy.carrying import Fraction, carried
from mreps.radiotherapy.histograms import Histogram, points_within
from mreps.radiotherapy.roles import targets
from mreps.segmentation.cohort import scan_digest
from mreps.workflows.days import Anatomy, anatomy_of, warp_between
from mreps.workflows.resuming import fingerprint
from mreps.workflows.segmentation import as_stored, chosen_formats, has_paint, require_replaceable, saved
from mreps.workflows.structure_sets import is_ct
from mreps.workflows.treatment.export import Visit
from mreps.workflows.treatment.ledger import is_whole, recalled, remember, renewing
from mreps.workflows.treatment.plan import Plan, renamed, segmented
from mreps.workflows.warp import REGISTRATION_FILE, write_registration

STRUCTURES_FILE = "structures.dcm"
_LEDGER, _MEMORY = ".course.json", ".course"
ALIKE = (0.67, 1.5)  # a day's own dose over the plan's for one fraction, where that is high


@dataclass(frozen=True, eq=False)
class Followed:
    """What one day gave."""

    image_digest: str
    reviewed: bool
    failed: tuple[str, ...]
    doubtful: tuple[str, ...]
    volumes_ml: dict[str, float]
    shifts_mm: dict[
        str, Array
    ]  # of each organ's centre from its planned place in the beams, along the plan's LPS
    bones_mm: float | None  # how far the bones lie from where the couch's registration has them
    gaps_mm: dict[str, float]  # the mean distance from each organ, as the warp carries it, to the day's own
    d95: dict[str, float]  # of each target, in the day's own contours
    d2cc: dict[str, float]  # of each organ likewise
    doses: dict[str, Array]  # at the plan's points
    dose: Array | None  # on the plan's dose grid
    notes: tuple[str, ...]


def followed(plan: Plan, out: Path, overwrite: bool, visit: Visit) -> tuple[Followed, bool]:
    """Return the day's outcome, and whether any work was needed for it."""
    folder = out / visit.name
    if has_paint(folder):
        raise InputError(
            f"{folder} has been painted on. Fit the paint with `mreps edit`, and run the course again."
        )
    inputs = fingerprint(plan.key, visit.series.files, visit.couch, visit.doses, visit.approved)
    known = recalled(folder / _MEMORY, _key(inputs, folder), Followed)
    if known and is_whole(folder, _LEDGER) and not overwrite:
        return known, False
    notes: list[str] = []
    scan = read_scan(visit.series, note=notes.append)
    approved = _approved(plan, visit, scan, notes.append)
    today, shown, doubtful, edited = _organs(plan, visit, scan, approved, folder, overwrite, notes.append)
    if not (steering := [name for name in today.boundaries if name not in today.failed]):
        raise InputError(f"Every organ failed: {listed(today.failed)}. Mend or confirm them in {folder}.")
    warp = warp_between(plan.anatomy, today, steering, visit.couch)
    couch = warp.background if visit.couch is None else visit.couch
    ct = scan.image if is_ct(scan) else None
    structures = carried(plan.structures, {**shown, **dict.fromkeys(today.failed)}, warp, couch, ct)
    fraction = plan.fraction and Fraction(plan.fraction, warp, couch)
    if fraction and visit.doses:
        fraction = _with_own(fraction, visit.doses.of_one_fraction(), visit.doses.files[0].path)
    centres = {name: moments(plan.anatomy.boundaries[name])[0] for name in steering}
    back, middle = np.linalg.inv(couch), np.mean(list(centres.values()), axis=0)
    covered, drawn = targets(plan.structures), {one.name: one.surface for one in structures}
    histograms = {
        name: _histogram(fraction, surface, scan)
        for name in (*covered, *steering)
        if fraction and (surface := drawn[name])
    }
    outcome = Followed(
        scan_digest(scan),
        edited or bool(approved),
        today.failed,
        doubtful,
        {name: shown[name].volume_mm3 / 1000 for name in steering},
        {name: apply(back, moments(today.boundaries[name])[0]) - centre for name, centre in centres.items()},
        None if visit.couch is None else float(norm(apply(back @ warp.background, middle) - middle)),
        {name: _gap(warp, plan.anatomy.boundaries[name], today.boundaries[name], scan) for name in steering},
        {name: one.metric("D95") for name, one in histograms.items() if name in covered},
        {name: one.metric("D2cc") for name, one in histograms.items() if name not in covered},
        {name: fraction.at(points).astype(np.float32) for name, points in plan.points.items()}
        if fraction
        else {},
        fraction.on(fraction.planned.grid) if fraction else None,
        tuple(notes),
    )
    with renewing(folder, _LEDGER, notes.append) as draft:
        write_structures(draft / STRUCTURES_FILE, visit.series, structures, approved)
        write_registration(
            draft / REGISTRATION_FILE, warp, plan.series, visit.series, plan.anatomy.grid or scan.grid
        )
        remember(draft / _MEMORY, _key(inputs, folder), outcome)
    return replace(outcome, notes=tuple(notes)), True


def _histogram(fraction: Fraction, surface: Surface, scan: Scan) -> Histogram:
    points, volume = points_within(surface, scan.grid)
    return Histogram(fraction.on_the_day(points), volume)


def _gap(warp: Warp, planned: Surface, found: Surface, scan: Scan) -> float:
    points = warp.points(planned.vertices[:: len(planned.vertices) // 1000 + 1])
    seen = points[scan.grid.contains(points)]
    return float(np.abs(found.heights(seen)[0]).mean()) if len(seen) else 0.0


def _key(inputs: str, folder: Path) -> str:
    return f"{inputs} {any_report(folder).get('files', {}).get(RESULT_FILE)}"


def _approved(plan: Plan, visit: Visit, scan: Scan, note: Note) -> dict[str, Surface]:
    names = {one.name.casefold(): one.name for one in plan.structures}
    drawn = read_structures(visit.approved, scan.grid, note) if visit.approved else ()
    return {
        names[one.name.casefold()]: one.surface
        for one in drawn
        if one.surface and one.name.casefold() in names
    }


def _organs(
    plan: Plan,
    visit: Visit,
    scan: Scan,
    approved: dict[str, Surface],
    folder: Path,
    overwrite: bool,
    note: Note,
) -> tuple[Anatomy, dict[str, Surface], tuple[str, ...], bool]:
    """Return the organs for the warp; what stands as found; the doubtful; and whether they were edited.

    A result that is in the folder stays, unless it lacks an organ. One with edits always stays.
    """
    given = {name: approved[name] for name in plan.organs if name in approved}
    if len(given) == len(plan.organs):
        return Anatomy(given, reviewed=tuple(given), scan=scan), approved, (), False
    report = any_report(folder)
    own, edited = report.get("image") == scan_digest(scan), bool(report.get("edited"))
    if own and (edited or (not overwrite and set(plan.organs.values()) <= set(report["organs"]))):
        done = as_stored(folder)
    else:
        if edited or not overwrite:
            require_replaceable(folder, scan_digest(scan), list(plan.organs.values()), ())
        known = frame_hash(plan.series.frame_uid) in plan.prior.frame.references
        done = segmented(
            visit.name, scan, plan.prior, plan.organs.values(), visit.registration if known else None
        )
        saved(done, folder, chosen_formats(()), None, {}, scan=scan)
    for text in done.notes():
        note(text)
    found = renamed(anatomy_of(done), plan.organs)
    organs = {name: done.organs[plan.organs[name]] for name in found.boundaries if name not in given}
    failed = tuple(name for name in found.failed if name not in given)
    today = replace(
        found,
        boundaries=found.boundaries | given,
        models={name: found.models[name] for name in organs},
        failed=failed,
        reviewed=(*found.reviewed, *given),
        scan=scan,
    )
    shown = {name: organ.surface for name, organ in organs.items() if name not in failed}
    doubtful = tuple(
        name for name in shown if organs[name].verdict.grade != "good" and not organs[name].verdict.confirmed
    )
    return today, shown | approved, doubtful, edited


def _with_own(fraction: Fraction, own: Volume, path: Path) -> Fraction:
    """Return it with the day's own dose, unless that is plainly not one fraction of this plan."""
    planned = fraction.planned
    high = planned.grid.world(np.argwhere(planned.array > 0.8 * planned.array.max())[::7])
    today = apply(fraction.couch, high)
    ratio = float(np.mean(own.sample(today) * own.grid.contains(today)) / planned.sample(high).mean())
    if not ALIKE[0] < ratio < ALIKE[1]:
        raise InputError(
            f"{path} gives the target {ratio:.2g} times the plan's dose for one fraction, so it is for "
            "another number of fractions, or lies elsewhere. Export it again, or take it away."
        )
    return replace(fraction, own=own)
