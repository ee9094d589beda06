"""Sort a patient's DICOM export into the plan and its days, from the headers alone."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from itertools import pairwise
from pathlib import Path

import numpy as np

from mreps.base.arrays import Array
from mreps.base.errors import InputError
from mreps.base.words import counted, listed
from mreps.imaging.frames import frame_hash
from mreps.io.dicom.dose import DoseFile, dose_file
from mreps.io.dicom.registration import read_registration
from mreps.io.dicom.series import Series, StructureSet
from mreps.io.dicom.survey import survey
from mreps.io.dicom.treatment import Facts, RtPlan, facts_of, is_approved, read_plan
from mreps.io.files import Note
from mreps.workflows.treatment.doses import Doses, whole_dose

SESSION = timedelta(hours=4)  # scans nearer in time are of one fraction; two fractions are six hours apart


@dataclass(frozen=True, eq=False)
class Visit:
    """One scan of a treatment day, and the files that go with it."""

    name: str
    moment: datetime | None
    series: Series
    couch: Array | None = None  # from the plan's world to this scan's, if the export says
    registration: Path | None = None
    doses: Doses | None = None  # its own
    approved: Path | None = None  # a structure set that was approved on it
    fault: str = ""  # why it cannot be followed
    aside: str = ""  # why it is no fraction


@dataclass(frozen=True, eq=False)
class Export:
    series: Series
    structure_set: Path
    doses: Doses | None
    visits: tuple[Visit, ...]


def sorted_export(
    folder: Path, structures: Path | None, dose: Path | None, fractions: int | None, note: Note
) -> Export:
    """`structures`, `dose` and `fractions` are the user's word, where the folder leaves a doubt."""
    files = _Files.of(
        [folder, *(one for one in (structures, dose) if one and not one.is_relative_to(folder))], note
    )
    drawn, series = files.planning_scan(structures, dose)
    scans = [one for one in files.scans if one.uid != series.uid]
    days = [one for one in scans if one.modality == series.modality or files.links(one, series)]
    if others := [one for one in scans if one not in days]:
        note(f"Passed over, being of another modality and not registered: series {listed(others, 5)}.")
    owners = {one: files.day_of(one, series, days) for one in files.doses}
    own = [one for one in files.doses if owners[one] is None and one.series.frame_uid == series.frame_uid]
    planned = files.planned_dose(own, drawn, dose, fractions)
    if lost := [one.path for one in files.doses if owners[one] is None and one not in own]:
        note(f"Passed over, being doses of no scan here: {listed(lost, 3)}.")
    visits = [
        files.visit(one, series, days, planned, [d for d in files.doses if owners[d] is one]) for one in days
    ]
    return Export(series, drawn.path, planned, _in_order(visits, files.facts[series.files[0]].moment))


@dataclass(frozen=True, eq=False)
class _Files:
    scans: list[Series]
    structure_sets: list[StructureSet]
    doses: list[DoseFile]
    registrations: list[Path]
    plans: dict[str, RtPlan]
    facts: dict[Path, Facts]

    @classmethod
    def of(cls, paths: Sequence[Path], note: Note) -> "_Files":
        found = survey(paths)
        if found.damaged:
            note(f"{counted(len(found.damaged), 'file')} cannot be read, such as {found.damaged[0]}.")
        firsts = [one.files[0] for one in (*found.series, *found.doses)]
        every = [*firsts, *(one.path for one in found.structure_sets), *found.registrations]
        facts = {path: facts_of(path) for path in every}
        plans = [
            one for one in map(_any_facts, found.unused) if one and one.modality in ("RTPLAN", "RTIONPLAN")
        ]
        whose = {one.patient: one.path for one in (*facts.values(), *plans) if one.patient}
        if len(whose) > 1:
            raise InputError(
                f"{paths[0]} holds files of {len(whose)} patients, such as {listed(whose.values(), 2)}. "
                "Give a folder of one patient's."
            )
        once = {one.uid or str(path): path for path, one in reversed(facts.items())}.values()
        given = {path for path in once if not facts[path].by_mreps or facts[path].modality == "RTSTRUCT"}
        return cls(
            [one for one in found.series if one.files[0] in given and one.modality in ("CT", "MR")],
            [one for one in found.structure_sets if one.path in given and one.modality == "RTSTRUCT"],
            [dose_file(one) for one in found.doses if one.files[0] in given],
            [path for path in found.registrations if path in given],
            {one.uid: read_plan(one) for one in plans},
            facts,
        )

    def when(self, path: Path) -> datetime:
        return self.facts[path].moment or datetime.max

    def drawn_on(self, drawn: StructureSet) -> Series | None:
        named = [one for one in self.scans if drawn.names_slices_of(one)]
        scans = named or [one for one in self.scans if drawn.refers_to(one)]
        return min(scans, key=lambda one: self.when(one.files[0]), default=None)

    def planning_scan(self, chosen: Path | None, dose: Path | None) -> tuple[StructureSet, Series]:
        """Return the structure set that the dose's plan names, or any plan; of those, the earliest scan's."""
        placed = {one: scan for one in self.structure_sets if (scan := self.drawn_on(one))}
        if chosen:
            sets = [one for one in placed if self.facts[one.path].uid == facts_of(chosen).uid]
        else:
            sets = [one for one in placed if not self.facts[one.path].by_mreps]
            for doses in [one for one in self.doses if one.path == dose], self.doses, None:
                uids = self.plans if doses is None else [uid for one in doses for uid in one.plan_uids]
                named = {
                    each for uid in uids if uid in self.plans for each in self.plans[uid].facts.refers_to
                }
                if planned := [one for one in sets if self.facts[one.path].uid in named]:
                    sets = planned
                    break
        if not sets:
            raise InputError(
                f"{chosen or 'The folder'} holds no structure set of a scan that is in the folder. "
                "Export the planning scan with its RTSTRUCT."
            )
        scan = min((placed[one] for one in sets), key=lambda one: self.when(one.files[0]))
        if len(sets := [one for one in sets if placed[one] is scan]) > 1:
            raise InputError(
                f"The planning scan has {len(sets)} structure sets: {listed((one.path for one in sets), 4)}. "
                "Choose one with --structures FILE."
            )
        return sets[0], scan

    def scan_of_plan(self, uid: str) -> Series | None:
        named = self.plans[uid].facts.refers_to if uid in self.plans else frozenset()
        return next(
            (self.drawn_on(one) for one in self.structure_sets if self.facts[one.path].uid in named), None
        )

    def day_of(self, dose: DoseFile, plan: Series, days: Sequence[Series]) -> Series | None:
        """Return the day whose own dose this is: by what it names, by its frame, or by its date."""
        facts, near = self.facts[dose.path], [one for one in days if one.frame_uid == dose.series.frame_uid]
        planned_on = [self.scan_of_plan(uid) for uid in dose.plan_uids]
        found = [one for one in near if _uids(one) & facts.refers_to or one in planned_on]
        if not found and (dose.is_of_a_session or dose.series.frame_uid != plan.frame_uid):
            if len(near) == 1 and dose.series.frame_uid != plan.frame_uid:
                return near[0]
            found = [
                one for one in near if facts.moment and self.when(one.files[0]).date() == facts.moment.date()
            ]
        return max(found, key=lambda one: self.when(one.files[0]), default=None)

    def planned_dose(
        self, doses: list[DoseFile], drawn: StructureSet, chosen: Path | None, fractions: int | None
    ) -> Doses | None:
        if chosen:
            if not (named := [one for one in doses if self.facts[one.path].uid == facts_of(chosen).uid]):
                raise InputError(f"{chosen} is no RTDOSE of the planning scan. Give the plan's own dose.")
            beside = [one for one in doses if one.plan_uids == named[0].plan_uids and one.beams]
            return whole_dose(beside if named[0].beams else named, self.plans, fractions)
        doses = [one for one in doses if not one.is_of_a_session]
        if len({one.plan_uids for one in doses}) > 1:
            raise InputError(
                f"The planning scan has doses of several plans: {listed((one.path for one in doses), 4)}. "
                "Choose one with --dose FILE."
            )
        return whole_dose(doses, self.plans, fractions) if doses else None

    def links(self, scan: Series, plan: Series) -> bool:
        return bool(self.couches(scan, plan, ()))

    def couches(self, scan: Series, plan: Series, days: Sequence[Series]) -> list[tuple[Path, Array]]:
        """Return the registrations that place this scan, the last made first."""
        found, others = [], {uid for one in days if one is not scan for uid in _uids(one)}
        frames = frame_hash(plan.frame_uid), frame_hash(scan.frame_uid)
        for path in sorted(self.registrations, key=lambda path: self.facts[path].moment or datetime.min)[
            ::-1
        ]:
            named = self.facts[path].refers_to
            if None not in frames and frames[0] != frames[1] and (named & _uids(scan) or not named & others):
                try:
                    registration = read_registration(path)
                    if set(frames) <= set(registration.frames):
                        found.append((path, registration.between(*frames)))
                except InputError:  # as a rule a deformable one, which is no couch's
                    continue
        return found

    def visit(
        self, scan: Series, plan: Series, days: Sequence[Series], planned: Doses | None, doses: list[DoseFile]
    ) -> Visit:
        moment = self.facts[scan.files[0]].moment
        visit = Visit(f"{moment:%Y-%m-%d_%H%M}" if moment else f"series {scan.number}", moment, scan)
        if couches := self.couches(scan, plan, days):
            visit = replace(visit, registration=couches[0][0], couch=couches[0][1])
        elif scan.frame_uid and scan.frame_uid == plan.frame_uid:
            visit = replace(visit, couch=np.eye(4))
        try:
            if not moment:
                raise InputError("Its scan has no date, so it may be another day's again.")
            turn = np.eye(3) if visit.couch is None else visit.couch[:3, :3]
            if not np.allclose(turn @ turn.T, np.eye(3), atol=1e-3) or np.linalg.det(turn) < 0:
                raise InputError(
                    f"{visit.registration} is not rigid, so it is no couch's. Export the online match."
                )
            drawn = [
                one.path
                for one in self.structure_sets
                if self.drawn_on(one) is scan and is_approved(one.path)
            ]
            own = self.own_dose(scan, doses, planned) if doses and planned else None
            return replace(visit, approved=max(drawn, key=self.when, default=None), doses=own)
        except InputError as error:
            return replace(visit, fault=str(error))

    def own_dose(self, scan: Series, doses: list[DoseFile], planned: Doses) -> Doses:
        """A day's dose must be of the course's plan, or of a plan that was made on that day's scan."""
        uids = {uid for one in doses for uid in one.plan_uids}
        if len(uids) > 1 or not all(
            uid == planned.plan_uid or self.scan_of_plan(uid) is scan for uid in uids
        ):
            raise InputError(
                f"Its dose, {doses[0].path}, is of another plan. If that was this day's, export its "
                "RTPLAN and structure set too; if not, take the dose away."
            )
        stated = [self.plans[uid].fractions for uid in uids - {planned.plan_uid}]
        own = whole_dose(doses, self.plans, next(filter(None, stated), planned.fractions))
        if own.kind != planned.kind:
            raise InputError(f"Its dose, {doses[0].path}, is {own.kind}, and the plan's is {planned.kind}.")
        return own


def _any_facts(path: Path) -> Facts | None:
    try:
        return facts_of(path)
    except InputError:
        return None


def _uids(series: Series) -> set[str]:
    return {series.uid, *(part.instance_uid for part in series.slices)} - {""}


def _in_order(visits: list[Visit], planned_on: datetime | None) -> tuple[Visit, ...]:
    """Order them by date. Of one session's scans the last counts, since it shows the patient as treated."""
    dated = sorted((one for one in visits if one.moment), key=lambda one: one.moment or datetime.max)
    aside = {
        one: "A later scan of the same session counts instead."
        for one, after in pairwise(dated)
        if one.moment and after.moment and after.moment - one.moment < SESSION
    }
    for one in dated:
        if planned_on and one.moment and one.moment < planned_on + SESSION:
            aside[one] = "It was made before the planning scan, or with it."
    return (
        *(replace(one, aside=aside.get(one, "")) for one in dated),
        *(one for one in visits if not one.moment),
    )
