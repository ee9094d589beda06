"""What each command prints when it is done. The verb's value comes first, then the arguments."""

from collections import Counter
from collections.abc import Iterable, Iterator
from statistics import median
from typing import Any

from mreps.base.words import counted

Arguments = dict[str, Any]


def demo(shown: Any, arguments: Arguments) -> str:
    rows = [
        [
            name,
            shown.segmentation.organs[name].verdict.grade,
            f"{m.dice:.3f}",
            f"{m.mean_mm:.2f}",
            f"{m.hausdorff_mm:.1f}",
        ]
        for name, m in shown.scores.items()
    ]
    return "\n".join(
        [
            f"Trained on {len(shown.prior.cohort.samples)} days of a generated pelvis. On an unseen day:",
            _table(["organ", "verdict", "Dice", "average mm", "worst mm"], rows),
            f"Picture: {shown.picture}",
            f"A course of {counted(shown.course.counted, 'day')}, with its dose: {shown.course.page}",
        ]
    )


def fit(batch: Any, arguments: Arguments) -> str:
    return f"{_fit_table(batch)}\nResults and fits.csv are in {arguments['out']}"


def train(prior: Any, arguments: Arguments) -> str:
    from mreps.workflows.cohorts import cases_of, fits_of
    from mreps.workflows.priors import Summary

    about = Summary.of(prior)
    wrote = f"Wrote {arguments['out']}: a prior of {about.whose}, from {counted(about.scans, 'scan')}."
    return f"{_fit_table(fits_of(cases_of(prior)))}\n{wrote}"


def forget(prior: Any, arguments: Arguments) -> str:
    from mreps.workflows.priors import Summary

    return f"Wrote {arguments['out']}, which now holds {counted(Summary.of(prior).scans, 'scan')}."


def upgrade(prior: Any, arguments: Arguments) -> str:
    return f"{arguments['out']} is in today's format."


def share(prior: Any, arguments: Arguments) -> str:
    from mreps.workflows.info import info as described

    return f"Wrote {described(arguments['out'])}"


def segment(batch: Any, arguments: Arguments) -> str:
    rows = [row for done in batch.values() for row in _organ_rows(done)]
    resumed = sum(done.resumed for done in batch.values())
    earlier = f" ({counted(resumed, 'case')} had been finished before)" if resumed else ""
    grades = Counter(organ.verdict.grade for done in batch.values() for organ in done.organs.values())
    tally = ", ".join(f"{grades[grade]} {grade}" for grade in ("good", "doubtful", "failed"))
    wrote = f"Organs: {tally}.\nResults are in {arguments['out']}{earlier}. Open results.html there."
    return f"{_table(_RESULT_HEADINGS, rows)}\n{wrote}"


check = segment


def review(page: Any, arguments: Arguments) -> str:
    return f"Wrote {page} and {page.with_suffix('.csv').name}"


def edit(done: Any, arguments: Arguments) -> str:
    return f"{_table(_RESULT_HEADINGS, _organ_rows(done))}\nThe result is in {done.folder}"


def evaluate(scores: Any, arguments: Arguments) -> str:
    measures = {
        "dice": ".3f",
        "surface_dice": ".3f",
        "mean_mm": ".2f",
        "p95_mm": ".2f",
        "hausdorff_mm": ".2f",
    }
    rows = [
        [organ, stage, *(f"{scores.median(organ, name, stage):{form}}" for name, form in measures.items())]
        for organ in scores.organs
        for stage in scores.stages(organ)
    ]
    table = _table(["organ", "stage", "Dice", "surface Dice", "average mm", "95% mm", "worst mm"], rows)
    wrote = f"Wrote {scores.table} and {scores.table.with_suffix('.html').name}"
    return f"Medians of {counted(len(scores.cases), 'case')}:\n{table}\n{wrote}"


compare = evaluate


def study(shapes: Any, arguments: Arguments) -> str:
    rows = []
    for organ in shapes.samples:
        cases, modes = (
            [row for row in table if row["organ"] == organ] for table in (shapes.cases, shapes.modes)
        )
        volume, thickness = (median(row[name] for row in cases) for name in ("volume_ml", "thickness_mm"))
        enough = next((str(row["modes"]) for row in modes if row["compactness"] >= 0.9), "-")
        rows.append([organ, str(len(cases)), f"{volume:.1f}", f"{thickness:.1f}", enough])
    table = _table(["organ", "cases", "median mL", "median thickness mm", "modes for 90%"], rows)
    if not shapes.tests:
        return f"{table}\ncases.csv and modes.csv are in {arguments['out']}"
    rows = [
        [row["organ"], row["contrast"], row["measure"], f"{row['effect']:.3g}", f"{row['p']:.4f}"]
        for row in shapes.tests
    ]
    tests = _table(["organ", "contrast", "measure", "effect", "p"], rows)
    return f"{table}\n\n{tests}\nThe tables, tests.html and maps/ are in {arguments['out']}"


def warp(found: Any, arguments: Arguments) -> str:
    least = f"Its least Jacobian is {found.least_jacobian:.2f}; a fold would make it negative."
    return f"warp.nrrd is in {arguments['out']}. {least}"


def course(done: Any, arguments: Arguments) -> str:
    rows = [
        [
            day.name,
            day.state + " (new)" * day.new,
            "" if day.status == "missing" else day.remarks,
        ]
        for day in done.days
    ]
    summed = (
        f" The dose of {done.counted} of {done.fractions} fractions is summed: carried, not recalculated."
    )
    return f"{_table(['day', 'state', 'remarks'], rows)}\nPage: {done.page}.{summed if done.dose else ''}"


def info(text: str, arguments: Arguments) -> str:
    return text.rstrip()


_FIT_HEADINGS = [
    "organ",
    "figure",
    "cases",
    "median fit Dice",
    "lowest",
    "median RMS mm",
    "lean deg",
    "outliers",
]
_RESULT_HEADINGS = ["case", "organ", "verdict", "expected Dice", "mL", "patches to check", "why"]


def _fit_table(cases: dict[str, dict[str, Any]]) -> str:
    organs = {organ: None for fits in cases.values() for organ in fits}
    rows = [
        [organ, *_fit_cells([fits[organ] for fits in cases.values() if organ in fits])] for organ in organs
    ]
    return _table(_FIT_HEADINGS, rows)


def _fit_cells(fits: list[Any]) -> list[str]:
    dice = [fit.dice for fit in fits]
    figures = [f"{median(dice):.3f}", f"{min(dice):.3f}", f"{median(fit.rms_mm for fit in fits):.2f}"]
    figures.append(f"{median(fit.lean_deg for fit in fits):.1f}")
    return [str(fits[0].model.figure), str(len(fits)), *figures, str(sum(fit.outlier for fit in fits))]


def _organ_rows(done: Any) -> Iterator[list[str]]:
    for name, organ in done.organs.items():
        worst = f" (worst: {organ.patches[0].place})" if organ.patches else ""
        verdict = organ.verdict
        yield [
            done.name,
            name,
            verdict.grade + ", confirmed" * verdict.confirmed,
            f"{verdict.expected_dice:.2f}",
            f"{organ.surface.volume_mm3 / 1000:.1f}",
            f"{len(organ.patches)}{worst}",
            "" if verdict.grade == "good" else verdict.reason,
        ]


def _table(headings: list[str], rows: Iterable[list[str]]) -> str:
    lines = [headings, *rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)
