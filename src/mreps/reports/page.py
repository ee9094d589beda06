"""One self-contained HTML page for a set of scores."""

from collections.abc import Iterator
from html import escape

from mreps.io.files import write_text
from mreps.reports import plots
from mreps.reports.html import bullets, document, picture, table
from mreps.workflows.batch import outputs
from mreps.workflows.scores import FINAL, Scores

WORST_SHOWN = 3
_MEASURES = {
    "dice": ("Dice", 3),
    "surface_dice": ("Surface Dice", 3),
    "mean_mm": ("Average (mm)", 2),
    "p95_mm": ("95% (mm)", 2),
    "hausdorff_mm": ("Hausdorff (mm)", 2),
    "volume_ml": ("Volume (mL)", 2),
    "true_volume_ml": ("True volume (mL)", 2),
    "centroid_shift_mm": ("Centroid shift (mm)", 2),
}
_HEADINGS = [heading for heading, _ in _MEASURES.values()]
_STAGES = (
    "<b>fit</b> is the m-rep fitted to the true label, which shows what the model can represent; "
    "<b>start</b> is where segmenting began; <b>object</b> and <b>atom</b> are the stages; "
    "<b>result</b> is the final boundary."
)


def write_page(scores: Scores) -> None:
    """Write the page beside the scores' table, if they have one."""
    if scores.table is None:
        return
    parts = [*_overview(scores), *(part for organ in scores.organs for part in _organ(scores, organ))]
    with outputs(scores.table.parent) as draft:
        write_text(draft / scores.table.with_suffix(".html").name, document(scores.title, parts))


def _overview(scores: Scores) -> Iterator[str]:
    cases = scores.cases
    if cases.failures:
        failed = bullets(cases.failures.items())
        yield f'<div class="failed"><p>These cases failed, and are not in the figures:</p>{failed}</div>'
    yield f"<p>Medians over the cases. The tolerance for surface Dice is {scores.tolerance_mm:g} mm.</p>"
    rows = (
        [
            organ,
            str(len(scores.of(organ))),
            f"{scores.values(organ).min():.3f}",
            *_medians(scores, organ, FINAL),
        ]
        for organ in scores.organs
    )
    yield table(["Organ", "Cases", "Worst Dice", *_HEADINGS], rows)
    if notes := [(case, note) for case, notes in cases.notes.items() for note in notes]:
        yield f"<details><summary>Notes ({len(notes)})</summary>{bullets(notes)}</details>"


def _organ(scores: Scores, organ: str) -> Iterator[str]:
    yield f"<h2>{escape(organ)}</h2>"
    if len(stages := scores.stages(organ)) > 1:
        yield table(["Stage", *_HEADINGS], ([stage, *_medians(scores, organ, stage)] for stage in stages))
        yield f"<p><small>{_STAGES}</small></p>"
    yield picture(plots.by_case(scores, organ), "The measures of each case. The legends give the medians.")
    if doubts := scores.doubts(organ):
        found = doubts.summary()
        recall = f", which holds {found['flagged_recall']:.0%} of that" if "auc" in found else ""
        yield "<h3>Doubt: reliability and ROC</h3>"
        yield picture(
            plots.doubt_quality(doubts),
            f"{found['wrong_share']:.1%} of the boundary is off by more than {scores.tolerance_mm:g} mm. "
            f"{found['flagged_share']:.1%} is flagged{recall}. "
            f"On average, doubt misses the true share by {found['miscalibration']:.3f}.",
        )
    ranked = sorted(scores.of(organ).items(), key=lambda item: item[1].stages[FINAL].dice)
    yield "<h3>Worst cases</h3>"
    yield "<p>Each is cut through its worst place. The truth is dashed green and the result solid red.</p>"
    for case, score in ranked[:WORST_SHOWN]:
        final = score.stages[FINAL]
        caption = f"{case}: Dice {final.dice:.3f}, Hausdorff distance {_cell(final.hausdorff_mm, 1)} mm"
        if said := score.verdict:
            caption += f". It was called {said.grade}, with an expected Dice of {said.expected_dice:.2f}."
        yield picture(plots.overlay(score.views), caption)
    rows = (
        [
            case,
            *(_cell(getattr(score.stages[FINAL], name), digits) for name, (_, digits) in _MEASURES.items()),
        ]
        for case, score in ranked
    )
    yield f"<details><summary>Every case</summary>{table(['Case', *_HEADINGS], rows)}</details>"


def _medians(scores: Scores, organ: str, stage: str) -> list[str]:
    return [_cell(scores.median(organ, name, stage), digits) for name, (_, digits) in _MEASURES.items()]


def _cell(value: float, digits: int) -> str:
    return f"{value:.{digits}f}" if value < float("inf") else "–"
