"""One self-contained HTML page for a course of treatment."""

from collections.abc import Callable, Iterator
from functools import partial
from html import escape
from operator import attrgetter

import numpy as np

from mreps.base.words import counted
from mreps.io.files import write_text
from mreps.reports.html import bullets, document, picture, table
from mreps.reports.svg import GREY, Curve, chart, side_by_side
from mreps.workflows.batch import log
from mreps.workflows.treatment import sums
from mreps.workflows.treatment.ledger import renewing
from mreps.workflows.treatment.sums import Course, Day
from mreps.workflows.treatment.tables import dose_levels

_BLUE, _RED, _GREEN, _AMBER = "#2166ac", "#c0392b", "#1b8a5a", "#d98200"
_ACROSS = 3  # charts in a row
_LOOKS = (
    "A day needs a look if an organ is doubtful, or its volume is off by a factor of "
    f"{sums.VOLUME_RATIO:g}; if a target gets under {sums.LEAST_COVERAGE:g}% of its planned D95, or lies "
    f"{sums.TARGET_SHIFT_MM:g} mm from its place; if another organ's D2cc is over the plan's by "
    f"{sums.HOTTER:g}% of the prescription; if the warp misses an organ by {sums.GAP_MM:g} mm on average; "
    f"or if the couch's registration is unknown, or {sums.BONES_MM:g} mm from the bones."
)
_CARRIED = (
    "<b>The dose is carried, not recalculated.</b> The planned dose stays where the couch put it, unless a "
    "day has a dose file of its own, and the warp says which tissue was there. Gas and a changed outline do "
    "not alter it."
)
_STYLE = (
    ".words td, .words th { text-align: left; vertical-align: top } "
    ".words td:not(:last-child) { white-space: nowrap }"
)


def write_page(course: Course) -> None:
    parts = [*_overview(course), *_dose(course), *_organs(course), *_structures(course)]
    with renewing(course.folder, ".page.json", partial(log.warning, "%s")) as draft:
        write_text(draft / course.page.name, document("Course of treatment", parts))


def _fractions(course: Course) -> list[Day]:
    return [day for day in course.days if day.status != "set aside"]


def _overview(course: Course) -> Iterator[str]:
    days = _fractions(course)
    planned = f" The plan has {counted(course.fractions, 'fraction')}." if course.fractions else ""
    looks = sum(bool(day.looks) for day in days)
    yield (
        f"<p>{course.counted} of {counted(len(days), 'scanned day')} counted, and {looks} to look at."
        f"{planned} Review every contour before use.</p>"
    )
    if missing := [(day.name, day.reason) for day in days if day.status == "missing"]:
        said = "These days are missing. They are left out of the planned and the delivered dose alike:"
        yield f'<div class="failed"><p>{said}</p>{bullets(missing)}</div>'
    rows = (
        [
            str(days.index(day) + 1) if day in days else "",
            f"{day.moment:%Y-%m-%d %H:%M}" if day.moment else day.name,
            day.state,
            ", ".join(word for word, so in (("reviewed", day.reviewed), ("own dose", day.own_dose)) if so),
            day.remarks,
        ]
        for day in course.days
    )
    yield f"<style>{_STYLE}</style>"
    yield f'<div class="words">{table(["Day", "Scanned", "State", "", "Why"], rows)}</div>'
    yield f"<p><small>{_LOOKS}</small></p>"


def _dose(course: Course) -> Iterator[str]:
    if not course.delivered:
        return
    yield "<h2>Dose</h2>"
    yield f"<p>{_CARRIED}</p>"
    ends = [0.5, len(_fractions(course)) + 0.5]
    limit = Curve(ends, [sums.LEAST_COVERAGE] * 2, _RED, line="dotted", label="limit")
    coverage = [
        chart(
            name, [*_by_day(course, attrgetter("coverage"), name, 100), limit], "Day", "D95, % of the plan's"
        )
        for name in dict.fromkeys(name for day in course.days for name in day.coverage)
    ]
    yield from _rows(coverage, "Each target's coverage, day by day.")
    summed = counted(course.counted, "fraction")
    figures = {(row["structure"], row["metric"]): row for row in course.figures()}
    rows = ([name, *(_pair(figures[name, metric]) for metric in course.metrics)] for name in course.delivered)
    yield f"<h3>Planned → delivered, for {summed}</h3>"
    yield table(
        ["Structure", *(f"{name} ({'%' if name[0] in 'vV' else 'Gy'})" for name in course.metrics)], rows
    )
    whole = (
        f"of the prescription, {course.prescription_gy:.4g} Gy, "
        if np.isfinite(course.prescription_gy)
        else ""
    )
    yield f"<p><small>V's dose is {whole}scaled to {summed} of {course.fractions}.</small></p>"
    levels = dose_levels(course)
    histograms = [
        chart(
            name,
            [
                Curve(
                    levels,
                    100 * course.planned[name].share_with(levels),
                    GREY,
                    line="dotted",
                    label="planned",
                ),
                Curve(levels, 100 * delivered.share_with(levels), _BLUE, label="delivered"),
            ],
            "Gy",
            "% of the volume",
        )
        for name, delivered in course.delivered.items()
    ]
    yield from _rows(histograms, f"Dose-volume histograms of {summed}, on the planning scan.")


def _pair(row: dict[str, str | float]) -> str:
    planned, delivered, digits = (
        float(row["planned"]),
        float(row["delivered"]),
        1 if row["unit"] == "%" else 2,
    )
    return f"{planned:.{digits}f} → {delivered:.{digits}f}" if np.isfinite(planned) else "–"


def _organs(course: Course) -> Iterator[str]:
    days = _fractions(course)
    for name, planned in course.volumes_ml.items() if days else ():
        shifts = np.array([day.shifts_mm.get(name, np.full(3, np.nan)) for day in days]).T
        ways = zip(
            shifts,
            (_AMBER, _GREEN, _BLUE),
            ("dot", "square", "up"),
            ("left", "posterior", "superior"),
            strict=True,
        )
        curves = [
            Curve(np.arange(len(days)) + 1, own, colour, marker, label=way)
            for own, colour, marker, way in ways
        ]
        volumes = _by_day(course, attrgetter("volumes_ml"), name, planned)
        yield f"<h2>{escape(name)}</h2>"
        charts = [
            chart("Volume", volumes, "Day", "mL"),
            chart("Shift of its centre in the beams", curves, "Day", "mm"),
        ]
        yield picture(side_by_side(charts), f"{name}: {planned:.1f} mL in the plan.")


def _by_day(
    course: Course, values_of: Callable[[Day], dict[str, float]], name: str, planned: float
) -> list[Curve]:
    """A missing day is a cross on the plan's line, and never a zero."""
    days = _fractions(course)
    numbers, values = np.arange(len(days)) + 1, np.array([values_of(day).get(name) for day in days], float)
    looks, missing = np.array([bool(day.looks) for day in days]) & ~np.isnan(values), np.isnan(values)
    curves = [
        Curve([0.5, len(days) + 0.5], [planned] * 2, GREY, line="dotted", label="plan"),
        Curve(numbers, values, _BLUE, "dot"),
    ]
    curves += (
        [Curve(numbers[looks], values[looks], _RED, "square", "", "needs a look")] if looks.any() else []
    )
    return curves + (
        [Curve(numbers[missing], [planned] * missing.sum(), GREY, "cross", "", "missing")]
        if missing.any()
        else []
    )


def _rows(charts: list[str], caption: str) -> Iterator[str]:
    for start in range(0, len(charts), _ACROSS):
        yield picture(
            side_by_side(charts[start : start + _ACROSS]), caption if start + _ACROSS >= len(charts) else ""
        )


def _structures(course: Course) -> Iterator[str]:
    rows = ([one.name, one.kind, one.fate] for one in course.structures)
    yield f'<h2>Structures</h2><div class="words">{table(["Structure", "Type", "On each day"], rows)}</div>'
    if course.notes:
        notes = "".join(f"<li>{escape(note)}</li>" for note in course.notes)
        yield f"<details><summary>Notes ({len(course.notes)})</summary><ul>{notes}</ul></details>"
