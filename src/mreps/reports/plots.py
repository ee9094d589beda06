"""The plots of a set of scores, as SVG. Users' names stay out of them, in the page's own text."""

import numpy as np
from contourpy import contour_generator

from mreps.reports.svg import GREY, Curve, bitmap, chart, element, path_of, side_by_side, text
from mreps.workflows.scores import FINAL, Doubts, Scores
from mreps.workflows.views import PLANES, SIDES, Views

BLUE, ORANGE = "#0b5cad", "#e69f00"
_OUTLINES = {"truth": ("#35e06b", "5 3"), FINAL: ("#ff5d5d", "none")}  # colour and dashes
_STAGES = {
    "fit": ("#009e73", "square"),
    "start": (GREY, "cross"),
    "object": (ORANGE, "up"),
    "atom": ("#cc79a7", "down"),
    FINAL: (BLUE, "dot"),
}
_PLOTTED = {"dice": "Dice", "mean_mm": "Average distance (mm)", "hausdorff_mm": "Hausdorff distance (mm)"}
_VIEW = 234  # across a slice


def by_case(scores: Scores, organ: str) -> str:
    """Sort the cases by their result, and set each one's other stages opposite (Pizer et al., Figure 4)."""
    panels = []
    for measure, title in _PLOTTED.items():
        final = scores.values(organ, measure)
        order = np.argsort(final if measure == "dice" else -final, kind="stable")
        curves = [
            Curve(
                np.arange(len(order)) + 1,
                scores.values(organ, measure, stage)[order],
                *_STAGES.get(stage, ("black", "dot")),
                line="solid" if stage == FINAL else "",
                label=f"{stage} {scores.median(organ, measure, stage):.{3 if measure == 'dice' else 2}f}",
            )
            for stage in scores.stages(organ)
        ]
        panels.append(chart(title, curves, "Cases, worst first"))
    return side_by_side(panels)


def doubt_quality(doubts: Doubts) -> str:
    """Plot reliability, and the ROC curve if there are both right and wrong points."""
    said, seen = doubts.reliability()
    top, summary = 1.1 * max(said.max(), seen.max(), 0.01), doubts.summary()
    reliability = [Curve([0, top], [0, top], GREY, line="dotted"), Curve(said, seen, BLUE, "dot")]
    roc, title = [Curve([0, 1], [0, 1], GREY, line="dotted")], "ROC curve"
    if "auc" in summary:
        flags = [doubts.flagged[~doubts.wrong].mean()], [summary["flagged_recall"]]
        roc.append(Curve(*doubts.roc(), BLUE, label=f"doubt, area {summary['auc']:.2f}"))
        roc.append(Curve(*flags, ORANGE, "dot", label="the flags"))
    else:
        title = f"No ROC curve: {'every' if doubts.wrong.all() else 'no'} point is wrong"
    axes = "Mean doubt of each tenth of the points", "Points that are wrong"
    return side_by_side(
        [
            chart("Reliability", reliability, *axes, shares=True),
            chart(title, roc, "Right points marked", "Wrong points marked", shares=True),
        ]
    )


def overlay(views: Views) -> str:
    return side_by_side([_view(views, plane, name) for plane, name in enumerate(PLANES)], _VIEW + 6, _VIEW)


def _view(views: Views, plane: int, name: str) -> str:
    """Draw one plane with its masks' outlines."""
    parts = [bitmap(np.full((1, 1), 30, np.uint8) if views.image is None else views.image[plane], _VIEW)]
    for mask, (colour, dashes) in _OUTLINES.items():
        values = views.masks[mask][plane]
        lines = (
            (np.asarray(line) + 0.5) * _VIEW / len(values)
            for line in contour_generator(z=values).lines(127.5)
        )
        parts.append(
            element(
                "path",
                d=path_of(lines),
                stroke=colour,
                stroke_dasharray=dashes,
                stroke_width=1.7,
                fill="none",
            )
        )
    words = [
        text(SIDES[name][0], 5, _VIEW / 2),
        text(SIDES[name][1], _VIEW / 2, 15, "middle"),
        text(f"{name}, {views.width_mm:.0f} mm wide", 5, _VIEW - 7),
    ]
    shadow = element("g", "".join(words), stroke="black", stroke_width=3, opacity=0.6)
    return "".join([*parts, shadow, element("g", "".join(words), fill="white")])
