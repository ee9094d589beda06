"""The demo's picture: the unseen day in three planes, and its m-reps in 3D."""

from pathlib import Path

from matplotlib.lines import Line2D

from mreps.reports import drawing
from mreps.workflows.demo import Demo
from mreps.workflows.views import PLANES

_COLOURS = {"bladder": (1.0, 0.82, 0.25), "prostate": (1.0, 0.42, 0.48), "rectum": (0.3, 0.76, 1.0)}


def write_picture(demo: Demo, path: Path) -> None:
    organs, figure = demo.segmentation.organs, drawing.dark_figure(12, 3.45)
    *slices, solid = figure.subplots(1, 4)
    planes, centre = zip(PLANES, slices, strict=True), organs["prostate"].surface.vertices.mean(axis=0)
    drawing.outlines(planes, centre, demo.day.scan.image, organs, demo.day.masks, _COLOURS)
    drawing.models(solid, organs, _COLOURS)
    keys = [
        Line2D([], [], color=_COLOURS[name], label=f"{name}, Dice {demo.scores[name].dice:.2f}")
        for name in organs
    ]
    keys.append(Line2D([], [], color="white", linestyle=":", label="the phantom's truth"))
    figure.legend(handles=keys, loc="outside lower center", ncols=4, frameon=False, labelcolor="white")
    figure.savefig(path, dpi=130)
