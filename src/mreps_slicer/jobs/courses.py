"""Following a course of treatment, and reading its days and its dose."""

from dataclasses import dataclass
from pathlib import Path

import mreps
from mreps.base.progress import Progress
from mreps.base.words import counted
from mreps.imaging.volume import Scan, Volume
from mreps.io.dicom.dose import read_dose
from mreps.io.images.scans import read_scan
from mreps.io.stored.results import RESULT_FILE
from mreps.workflows.treatment.plan import PRIOR_FILE
from mreps.workflows.treatment.sums import DOSE_FILE
from mreps_slicer.jobs.outcome import Outcome
from mreps_slicer.jobs.segmenting import with_result


@dataclass(frozen=True)
class Request:
    """The arguments of `mreps.course`."""

    folder: str
    out: str
    prior: str | None = None
    roles: tuple[str, ...] = ()
    structures: str | None = None
    dose: str | None = None
    fractions: int | None = None


@dataclass(frozen=True)
class DayRow:
    name: str
    state: str
    remarks: str
    image: str  # a slice of its scan
    folder: str  # of its result; empty if it has none


@dataclass(frozen=True)
class Followed:
    days: tuple[DayRow, ...]
    summary: str
    out: str
    prior: str
    page: str
    planning_image: str
    dose: str  # the sum's file; empty if there is none


def follow(progress: Progress, request: Request, overwrite: bool) -> Followed:
    done = mreps.course(**vars(request), overwrite=overwrite, progress=progress)
    days = tuple(
        DayRow(
            day.name,
            day.state,
            day.remarks,
            str(day.image),
            str(day.folder) if day.folder and (day.folder / RESULT_FILE).is_file() else "",
        )
        for day in done.days
    )
    fates = "; ".join(f"{one.name}: {one.fate}" for one in done.structures)
    return Followed(
        days,
        f"{done.counted} of {counted(len(days), 'scan')} counted. {fates}.",
        str(done.folder),
        request.prior or str(done.folder / PRIOR_FILE),
        str(done.page),
        str(done.planning_image),
        str(done.folder / DOSE_FILE) if done.dose else "",
    )


def open_day(progress: Progress, day: DayRow) -> tuple[Scan, Outcome, str | None]:
    return with_result(read_scan(day.image), Path(day.folder))


def plan_and_dose(progress: Progress, followed: Followed) -> tuple[Scan, Volume]:
    return read_scan(followed.planning_image), read_dose(followed.dose)
