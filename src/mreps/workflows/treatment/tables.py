"""A course's tables, as rows for CSV files."""

from collections.abc import Iterator

import numpy as np

from mreps.base.arrays import Array
from mreps.workflows.treatment.sums import Course

Row = dict[str, object]
LEVELS = 200


def tables_of(course: Course) -> dict[str, list[Row]]:
    """Return those that have rows, by their files' names."""
    structures: list[Row] = [
        {"structure": one.name, "number": one.number, "type": one.kind, "role": one.role, "rule": one.rule}
        for one in course.structures
    ]
    tables: dict[str, list[Row]] = {
        "structures.csv": structures,
        "days.csv": list(_days(course)),
        "organs.csv": list(_organs(course)),
        "dose.csv": [dict(row) for row in course.figures()],
        "dvh.csv": list(_histograms(course)),
    }
    return {name: rows for name, rows in tables.items() if rows}


def dose_levels(course: Course) -> Array:
    """Return doses from none to just over the greatest, at which to draw the histograms."""
    every = [*course.planned.values(), *course.delivered.values()]
    return np.linspace(0, 1.01 * max((one.doses[-1] for one in every), default=1), LEVELS + 1)


def _days(course: Course) -> Iterator[Row]:
    for day in course.days:
        yield {
            "day": day.name,
            "status": day.status,
            "reviewed": day.reviewed,
            "own_dose": day.own_dose,
            "remarks": day.remarks,
            **{f"coverage of {name}": share for name, share in day.coverage.items()},
        }


def _organs(course: Course) -> Iterator[Row]:
    for day in course.days:
        for name, volume in day.volumes_ml.items():
            shifts = zip(("left_mm", "posterior_mm", "superior_mm"), day.shifts_mm[name], strict=True)
            yield {"day": day.name, "organ": name, "volume_ml": volume, **dict(shifts)}


def _histograms(course: Course) -> Iterator[Row]:
    levels = dose_levels(course)
    for name, delivered in course.delivered.items():
        shares = 100 * course.planned[name].share_with(levels), 100 * delivered.share_with(levels)
        for gy, planned, got in zip(levels, *shares, strict=True):
            yield {"structure": name, "dose_gy": gy, "planned_percent": planned, "delivered_percent": got}
