"""The verb `course`: follow every structure and the dose through a patient's treatment days."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from mreps.base.errors import InputError
from mreps.base.executor import outcomes
from mreps.base.parallel import Jobs, running
from mreps.base.progress import Progress, part, silent, tracked
from mreps.io.dicom.dose import write_dose
from mreps.io.files import Source, existing
from mreps.io.images.scans import read_scan, require_overlap
from mreps.io.stored.drafts import claimed_folder
from mreps.io.tables import write_csv
from mreps.radiotherapy.histograms import USUAL_METRICS, checked_metric
from mreps.segmentation.prior import Prior
from mreps.workflows.batch import log, output_folder
from mreps.workflows.inputs.listing import anchored
from mreps.workflows.structure_sets import Roles, chosen_roles, plan_structures
from mreps.workflows.treatment.day import Followed, followed
from mreps.workflows.treatment.export import Export, Visit, sorted_export
from mreps.workflows.treatment.ledger import renewing
from mreps.workflows.treatment.plan import Plan, prepared, prior_for
from mreps.workflows.treatment.sums import DOSE_FILE, Course, Tally
from mreps.workflows.treatment.tables import tables_of

MOST_FRACTIONS = 200
_NO_REMEDY = re.compile(r";[^.;]*--other-patient")  # a course is one patient's


def course(
    folder: Source,
    *,
    out: Source,
    prior: Prior | Source | None = None,
    roles: Roles = (),
    structures: Source | None = None,
    dose: Source | None = None,
    fractions: int | None = None,
    metrics: str | Sequence[str] = USUAL_METRICS,
    overwrite: bool = False,
    jobs: Jobs = None,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> Course:
    """Carry a plan's structures to each treatment day, and sum the days' dose on the planning scan.

    The dose is carried, not recalculated. Days that are done stay as they are, so it can be run each morning.
    A day that is refused is logged as an error, and is missing from the sum and from the plan's side alike.

    Parameters
    ----------
    folder
        One patient's DICOM export in any layout: planning scan, RTSTRUCT, RTPLAN, RTDOSE, REG files and days.
    out
        The folder for the page, the tables, the summed dose and a folder for each day.
    prior
        A prior of this patient. By default one is trained on the plan, and kept in `out`.
    roles
        What becomes of some structures: "Nodes=warp", "PTV=CTV + 7", or {name: role or rule}. The roles are
        "mrep", "rigid", "couch", "body", "warp" and "skip".
    structures
        The plan's RTSTRUCT, if the folder leaves a doubt.
    dose
        The plan's RTDOSE, likewise.
    fractions
        How many fractions that dose is for; by default, as its RTPLAN says.
    metrics
        The figures of dose to give: "mean", "min", "max", or such as "D95", "D2cc", "V60Gy" and "V95%".
    overwrite
        Whether to train and segment anew. Days with edits are kept even so.
    jobs
        Worker processes: by default one a core, and 1 for this process alone. Or an executor to share.
    scheduler
        The address of a Dask scheduler, on whose cluster the cases then run.
    progress
        Called with the share done and a message. It may raise `Cancelled`.

    Returns
    -------
    Course
        Its `days`, the `planned` and `delivered` histogram of each structure, and the summed `dose`.

    Examples
    --------
    >>> done = mreps.course("export", out="course", prior="pelvis.mprior")
    >>> done.delivered["Prostate"].metric("D95") > 0.9 * done.planned["Prostate"].metric("D95")
    True
    """
    wanted, asked = [metrics] if isinstance(metrics, str) else list(metrics), chosen_roles(roles)
    for metric in wanted:
        checked_metric(metric)
    if fractions is not None and not 1 <= fractions <= MOST_FRACTIONS:
        raise InputError(f"The number of fractions must be from 1 to {MOST_FRACTIONS}, not {fractions}.")
    source, *chosen = (
        None if one is None else existing(anchored(Path(one))) for one in (folder, structures, dose)
    )
    if source is None or not source.is_dir():
        raise InputError(f"{source} is no folder. Give the folder of the patient's DICOM export.")
    notes: list[str] = []

    def note(text: str) -> None:
        notes.append(text)
        log.warning("%s", text)

    with running(jobs, scheduler, progress, cases=2, preload=[__name__]) as (executor, progress):
        progress(0.0, "Sorting the files")
        export = sorted_export(source, chosen[0], chosen[1], fractions, note)
        fraction = export.doses.of_one_fraction() if export.doses else None
        scan = read_scan(export.series, note=note)
        if fraction:
            require_overlap(fraction.grid.corners, scan.grid, "The dose")
        else:
            note("The planning scan has no RTDOSE, so only the structures are followed.")
        progress(0.03, "Reading the structures")
        drawn = plan_structures(export.structure_set, scan, asked, note)
        with claimed_folder(target := output_folder(out), progress):
            trained = prior_for(target, scan, drawn, prior, overwrite, executor, part(progress, 0.05, 0.3))
            plan = prepared(export, scan, drawn, fraction, trained, note)
            tally = Tally(plan, target, export.doses)
            sound = [visit for visit in export.visits if not (visit.fault or visit.aside)]
            results = outcomes(executor, partial(_followed, plan, target, overwrite), sound)
            results = tracked(results, len(sound), part(progress, 0.3, 1), "Following the days")
            for visit in export.visits:
                notes += _tallied(tally, visit, next(results) if visit in sound else None)
            done = tally.course(wanted, notes)
            _write(done, export)
    return done


def _followed(plan: Plan, out: Path, overwrite: bool, visit: Visit) -> tuple[Followed, bool]:
    """Even a fault of the program costs only the day that met it."""
    try:
        return followed(plan, out, overwrite, visit)
    except InputError as error:
        raise InputError(_NO_REMEDY.sub("", str(error).removeprefix(f"{visit.name}: "))) from None
    except Exception as error:
        raise InputError(f"mreps itself failed ({error!r}).") from error


def _tallied(tally: Tally, visit: Visit, result: tuple[Followed, bool] | InputError | None) -> list[str]:
    """Enter a day, and log what is to be said of it. Return its notes."""
    notes = []
    if visit.aside:
        day = tally.leave_out(visit, "set aside", visit.aside)
    elif not isinstance(result, tuple):
        day = tally.leave_out(visit, "missing", visit.fault or str(result))
    else:
        day, notes = tally.add(visit, *result), [f"{visit.name}: {text}" for text in result[0].notes]
    for text in notes:
        log.warning("%s", text)
    if day.status == "missing":
        log.error("%s: %s", day.name, day.reason)
    return notes


def _write(done: Course, export: Export) -> None:
    with renewing(done.folder, ".course.json", partial(log.warning, "%s")) as draft:
        for name, rows in tables_of(done).items():
            write_csv(draft / name, rows)
        if done.dose and export.doses:
            comment = f"{done.counted} of {done.fractions} fractions, carried and not recalculated"
            write_dose(
                draft / DOSE_FILE, done.dose, export.series, export.doses.plan_uid, comment, export.doses.kind
            )
