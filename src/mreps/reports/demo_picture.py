"""The demo's picture: the unseen day in three planes, and its m-reps in 3D."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from mreps.base.arrays import Array, unit
from mreps.imaging.volume import Grid
from mreps.segmentation.result import OrganResult
from mreps.workflows.demo import Demo
from mreps.workflows.views import PLANES, SIDES, Views, views_through

_COLOURS = {"bladder": (1.0, 0.82, 0.25), "prostate": (1.0, 0.42, 0.48), "rectum": (0.3, 0.76, 1.0)}
_EYE = unit(np.array([1.0, -0.45, 0.25]))  # from the patient's left, a little in front and above
_RIGHT = unit(np.cross([0.0, 0.0, 1.0], _EYE))
_SCREEN = np.stack([_RIGHT, np.cross(_EYE, _RIGHT), _EYE], axis=1)


def write_picture(demo: Demo, path: Path) -> None:
    organs = demo.segmentation.organs
    figure = Figure(figsize=(12, 3.45), layout="constrained", facecolor="#101317")
    *slices, solid = figure.subplots(1, 4)
    extent = np.concatenate([organ.surface.vertices for organ in organs.values()])
    fine = Grid.spanning(extent.min(axis=0) - 2, extent.max(axis=0) + 2, 0.5)
    masks = {name: organ.surface.fill(fine) for name, organ in organs.items()}
    masks |= {f"true {name}": mask for name, mask in demo.day.masks.items()}
    views = views_through(
        organs["prostate"].surface.vertices.mean(axis=0), extent, demo.day.scan.image, masks, 256
    )
    styles = {name: (_COLOURS[name], "solid") for name in organs}
    for plane, axes in enumerate(slices):
        _draw_view(axes, views, plane, styles | {f"true {name}": ("white", "dotted") for name in organs})
    for name in sorted(organs, key=lambda name: float(organs[name].model.tips.mean(axis=0) @ _EYE)):
        _draw_model(solid, organs[name], np.array(_COLOURS[name]))
    solid.autoscale()
    solid.set_aspect("equal")
    solid.set_axis_off()
    keys = [
        Line2D([], [], color=_COLOURS[name], label=f"{name}, Dice {demo.scores[name].dice:.2f}")
        for name in organs
    ]
    keys.append(Line2D([], [], color="white", linestyle=":", label="the phantom's truth"))
    figure.legend(handles=keys, loc="outside lower center", ncols=4, frameon=False, labelcolor="white")
    figure.savefig(path, dpi=130)


def _draw_view(axes: Axes, views: Views, plane: int, styles: Mapping[str, tuple[Any, str]]) -> None:
    """Draw one plane with its masks' outlines, each in its (colour, line style)."""
    blank = np.full_like(next(iter(views.masks.values()))[plane], 30)
    grey = blank if views.image is None else views.image[plane]
    axes.imshow(grey, cmap="gray", vmin=0, vmax=255, interpolation="bilinear")
    for name, (colour, dashes) in styles.items():
        if views.masks[name][plane].max() > 128:
            axes.contour(
                views.masks[name][plane], [127.5], colors=[colour], linestyles=dashes, linewidths=1.3
            )
    name = list(PLANES)[plane]
    words = (0.02, 0.5, SIDES[name][0]), (0.48, 0.93, SIDES[name][1])
    for x, y, text in (*words, (0.02, 0.03, f"{name}, {views.width_mm:.0f} mm wide")):
        backing = {"facecolor": "black", "alpha": 0.5, "pad": 1.5, "linewidth": 0}
        axes.text(x, y, text, color="white", fontsize=8, transform=axes.transAxes, bbox=backing)
    axes.set_axis_off()


def _draw_model(axes: Axes, organ: OrganResult, colour: Array) -> None:
    """Draw the far wall, then the spokes and the medial grid, then the near wall as a veil."""
    model, surface = organ.model, organ.surface
    corners = (surface.vertices @ _SCREEN)[surface.triangles]
    facing = unit(surface.normals[surface.triangles].sum(axis=1)) @ _EYE
    order = np.argsort(corners[..., 2].mean(axis=1))

    def wall(triangles: Array, brightness: float, alpha: float) -> None:
        shades = brightness * (0.45 + 0.55 * np.abs(facing[triangles]))[:, None] * colour
        axes.add_collection(
            PolyCollection(
                corners[triangles, :, :2], facecolors=shades, alpha=alpha, antialiased=False, zorder=1
            )
        )

    def lines(ends: Array, colour: Array, width: float) -> None:
        heights = surface.heights(ends.reshape(-1, 3))[0].reshape(-1, 2)
        ends = ends[heights.max(axis=1) < 2]  # an m-rep goes on past a flat end
        axes.add_collection(
            LineCollection(list((ends @ _SCREEN)[..., :2]), colors=colour, linewidths=width, zorder=1)
        )

    wall(order[facing[order] <= 0], 0.4, 1.0)
    lines(np.stack([model.spoke_hubs, model.tips], axis=1), colour, 0.45)
    lines(model.hubs.reshape(-1, 3)[model.figure.links], np.ones(3), 0.9)
    wall(order[facing[order] > 0], 1.0, 0.2)
