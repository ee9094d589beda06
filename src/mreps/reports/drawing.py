"""Results drawn with Matplotlib: outlines on slices, and m-reps in 3D."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.figure import Figure

from mreps.base.arrays import Array, bounds, unit
from mreps.imaging.volume import Grid, Volume
from mreps.segmentation.result import OrganResult
from mreps.workflows.views import PLANES, SIDES, Views, views_through

Colour = tuple[float, float, float]

_EYE = unit(np.array([1.0, -0.45, 0.25]))  # from the patient's left, a little in front and above
_RIGHT = unit(np.cross([0.0, 0.0, 1.0], _EYE))
_SCREEN = np.stack([_RIGHT, np.cross(_EYE, _RIGHT), _EYE], axis=1)


def dark_figure(width: float, height: float) -> Figure:
    return Figure(figsize=(width, height), layout="constrained", facecolor="#101317")


def outlines(
    planes: Iterable[tuple[str, Axes]],
    centre: Array,
    image: Volume,
    organs: Mapping[str, OrganResult],
    truths: Mapping[str, Volume],
    colours: Mapping[str, Colour],
) -> None:
    """Draw the organs in their colours and their truths dotted, on the planes through `centre`."""
    extent = np.concatenate([organ.surface.vertices for organ in organs.values()])
    low, high = bounds(extent)
    fine = Grid.spanning(low - 2, high + 2, float((high - low).max()) / 300)
    masks = {name: organ.surface.fill(fine) for name, organ in organs.items()}
    masks |= {f"true {name}": mask for name, mask in truths.items()}
    views = views_through(centre, extent, image, masks, 256)
    styles: dict[str, tuple[Any, str]] = {name: (colours[name], "solid") for name in organs}
    styles |= {f"true {name}": ("white", "dotted") for name in truths}
    for plane, axes in planes:
        _draw_view(axes, views, list(PLANES).index(plane), styles)


def models(axes: Axes, organs: Mapping[str, OrganResult], colours: Mapping[str, Colour]) -> None:
    """Draw the organs' m-reps within their boundaries, seen from the patient's left."""
    for name in sorted(organs, key=lambda name: float(organs[name].model.tips.mean(axis=0) @ _EYE)):
        _draw_model(axes, organs[name], np.array(colours[name]))
    axes.autoscale()
    axes.set_aspect("equal")
    axes.set_axis_off()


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
