"""A course as a value: its days, which of them need a look, and their dose against the plan's."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import Literal

import numpy as np

from mreps.base.arrays import Array, norm
from mreps.base.words import counted, listed
from mreps.imaging.volume import Volume
from mreps.radiotherapy.carrying import dose_at
from mreps.radiotherapy.histograms import Histogram
from mreps.radiotherapy.roles import targets
from mreps.radiotherapy.structures import Structure
from mreps.workflows.treatment.day import Followed
from mreps.workflows.treatment.doses import Doses
from mreps.workflows.treatment.export import Visit
from mreps.workflows.treatment.plan import Plan

PAGE_FILE, DOSE_FILE = "course.html", "dose.dcm"
LEAST_COVERAGE = 95.0  # % of a target's planned D95
HOTTER = 10.0  # % of the prescription by which an organ's D2cc may exceed the plan's
VOLUME_RATIO, TARGET_SHIFT_MM, BONES_MM, GAP_MM = 1.5, 7.0, 5.0, 2.0

Status = Literal["counted", "missing", "set aside"]


@dataclass(frozen=True, eq=False)
class Day:
    name: str
    moment: datetime | None
    image: Path  # a slice of its scan
    status: Status
    reason: str = ""  # why it is not counted
    looks: tuple[str, ...] = ()  # why it needs a look
    new: bool = False  # it was followed in this run
    reviewed: bool = False
    own_dose: bool = False
    folder: Path | None = None
    volumes_ml: dict[str, float] = field(default_factory=dict)
    shifts_mm: dict[str, Array] = field(default_factory=dict)  # of each organ's centre in the beams, LPS
    coverage: dict[str, float] = field(default_factory=dict)  # each target's D95 that day, in % of the plan's

    @property
    def state(self) -> str:
        return "needs a look" if self.status == "counted" and self.looks else self.status

    @property
    def remarks(self) -> str:
        return self.reason or "; ".join(self.looks)


@dataclass(frozen=True, eq=False)
class Course:
    """The doses are in Gy, on the planning scan. They are carried, and not recalculated."""

    folder: Path
    structures: tuple[Structure, ...]
    days: tuple[Day, ...]
    planning_image: Path  # a slice of that scan
    volumes_ml: dict[str, float]  # of the plan's organs
    fractions: int | None  # in the whole plan; None if it has no dose
    prescription_gy: float  # the RTPLAN's, or else the highest median dose of a target
    metrics: tuple[str, ...]
    planned: dict[str, Histogram]  # for as many fractions as were counted
    delivered: dict[str, Histogram]  # the sum of the counted days
    dose: Volume | None  # likewise
    notes: tuple[str, ...] = ()

    @property
    def counted(self) -> int:
        return sum(day.status == "counted" for day in self.days)

    @property
    def page(self) -> Path:
        return self.folder / PAGE_FILE

    def figures(self) -> list[dict[str, str | float]]:
        """Return a row for each structure and metric. V's dose is scaled to the fractions counted."""
        scale = self.counted / (self.fractions or 1)
        return [
            {
                "structure": name,
                "metric": metric,
                "unit": "%" if metric[0] in "vV" else "Gy",
                "planned": self.planned[name].metric(metric, self.prescription_gy, scale),
                "delivered": delivered.metric(metric, self.prescription_gy, scale),
            }
            for name, delivered in self.delivered.items()
            for metric in self.metrics
        ]

    def __repr__(self) -> str:
        return f"<Course of {counted(len(self.days), 'day')}, {self.counted} counted, in {self.folder.name}>"


class Tally:
    """Takes the days in order, and adds up those that count."""

    def __init__(self, plan: Plan, folder: Path, doses: Doses | None) -> None:
        fractions, prescription_gy = (doses.fractions, doses.prescription_gy) if doses else (None, None)
        self._plan, self._folder, self._fractions = plan, folder, fractions
        self.days: list[Day] = []
        self._seen = {plan.anatomy.image_digest: "the planning scan"}
        self._volumes = {name: one.volume_mm3 / 1000 for name, one in plan.anatomy.boundaries.items()}
        self._planned = {
            name: Histogram(dose_at(plan.fraction, points), plan.volumes_ml[name])
            for name, points in plan.points.items()
            if plan.fraction
        }
        self._targets = targets(plan.structures)
        medians = [one.dose_to(0.5) for name, one in self._planned.items() if name in self._targets]
        self._prescription = prescription_gy or max(medians, default=np.nan) * (fractions or 1)
        self._sums = {name: np.zeros(len(points)) for name, points in plan.points.items()}
        self._dose = np.zeros(plan.fraction.grid.shape if plan.fraction else 0, np.float32)

    def leave_out(self, visit: Visit, status: Status, reason: str) -> Day:
        folder = self._folder / visit.name
        there = folder if status == "missing" and folder.is_dir() else None
        self.days.append(Day(visit.name, visit.moment, visit.series.files[0], status, reason, folder=there))
        return self.days[-1]

    def add(self, visit: Visit, outcome: Followed, new: bool) -> Day:
        if outcome.image_digest in self._seen:
            return self.leave_out(visit, "set aside", f"It is {self._seen[outcome.image_digest]} again.")
        self._seen[outcome.image_digest] = f"the scan of {visit.name}"
        if self._fractions and sum(day.status != "set aside" for day in self.days) >= self._fractions:
            return self.leave_out(
                visit, "set aside", f"The plan has only {counted(self._fractions, 'fraction')}."
            )
        coverage = {
            name: 100 * gy / planned
            for name, gy in outcome.d95.items()
            if name not in outcome.failed and (planned := self._planned[name].metric("D95")) > 0
        }
        day = Day(
            visit.name,
            visit.moment,
            visit.series.files[0],
            "counted",
            looks=tuple(self._looks(outcome, coverage)),
            new=new,
            reviewed=outcome.reviewed,
            own_dose=visit.doses is not None,
            folder=self._folder / visit.name,
            volumes_ml=outcome.volumes_ml,
            shifts_mm=outcome.shifts_mm,
            coverage=coverage,
        )
        if outcome.failed:
            reason = f"{listed(outcome.failed)} failed. Mend or confirm that, and run the course again."
            day = replace(day, status="missing", reason=reason)
        elif outcome.dose is not None:
            self._dose += outcome.dose
            for name, own in outcome.doses.items():
                self._sums[name] += own
        self.days.append(day)
        return day

    def _looks(self, outcome: Followed, coverage: dict[str, float]) -> list[str]:
        found = [f"{name} is doubtful" for name in outcome.doubtful]
        found += [
            f"{name} got {share:.0f}% of its D95"
            for name, share in coverage.items()
            if share < LEAST_COVERAGE
        ]
        for name, volume in outcome.volumes_ml.items():
            if not 1 / VOLUME_RATIO < (ratio := volume / self._volumes[name]) < VOLUME_RATIO:
                found.append(f"{name} has {ratio:.0%} of its planned volume")
            if outcome.gaps_mm[name] > GAP_MM:
                found.append(f"the warp misses {name} by {outcome.gaps_mm[name]:.1f} mm")
            if name in self._targets:
                if (shift := float(norm(outcome.shifts_mm[name]))) > TARGET_SHIFT_MM:
                    found.append(f"{name} lies {shift:.0f} mm from its place")
            elif name in outcome.d2cc:
                more = outcome.d2cc[name] - self._planned[name].metric("D2cc")
                if 100 * more * (self._fractions or 1) / self._prescription > HOTTER:
                    found.append(f"{name} got {more:.2f} Gy more D2cc than planned")
        if outcome.bones_mm is None:
            found += ["no couch registration, so the beams were placed by the bones"] if outcome.doses else []
        elif outcome.bones_mm > BONES_MM:
            found.append(f"the bones lie {outcome.bones_mm:.0f} mm from the couch's registration")
        return found

    def course(self, metrics: Sequence[str], notes: Sequence[str]) -> Course:
        plan, count = self._plan, sum(day.status == "counted" for day in self.days)
        names = list(self._planned) if count else []
        return Course(
            self._folder,
            plan.structures,
            tuple(self.days),
            plan.series.files[0],
            self._volumes,
            self._fractions,
            self._prescription,
            tuple(metrics),
            {name: Histogram(count * self._planned[name].doses, plan.volumes_ml[name]) for name in names},
            {name: Histogram(self._sums[name], plan.volumes_ml[name]) for name in names},
            plan.fraction.with_array(self._dose) if plan.fraction and count else None,
            tuple(notes),
        )
