"""The page of a group study: each term's table, and its maps from six sides."""

from collections.abc import Iterator
from html import escape

import numpy as np

from mreps.base.arrays import Array, norm, unit
from mreps.imaging.surface import Surface
from mreps.io.files import write_text
from mreps.reports.html import document, picture, table
from mreps.reports.svg import bitmap, side_by_side, text
from mreps.shape.differences import ALPHA, MEASURES, Difference, Map
from mreps.shape.regression import PERMUTATIONS
from mreps.workflows.batch import outputs
from mreps.workflows.study import Shapes

_SIDES = {  # in LPS: towards the eye, and up
    "front": ((0, -1, 0), (0, 0, 1)),
    "back": ((0, 1, 0), (0, 0, 1)),
    "left": ((1, 0, 0), (0, 0, 1)),
    "right": ((-1, 0, 0), (0, 0, 1)),
    "above": ((0, 0, 1), (0, -1, 0)),
    "below": ((0, 0, -1), (0, -1, 0)),
}
_RAMP = np.array([(20, 90, 200), (240, 240, 240), (205, 35, 35)])
_FADED = 0.35  # the strength of the colour where the effect is not significant
_SHOWN, _PIXELS = 170, 300
_METHOD = (
    f"Each term is tested with the others held fixed, by {PERMUTATIONS:,} permutations. Position and "
    "orientation are taken out, and size is kept. A map's p is corrected over its surface; nothing is "
    "corrected for the number of maps, terms or organs. A map's effect is that at its peak."
)


def write_study_page(shapes: Shapes) -> None:
    if shapes.folder and shapes.differences:
        parts = [f"<p>{_METHOD}</p>"]
        for organ, terms in shapes.differences.items():
            for term, found in terms.items():
                parts += [f"<h2>{escape(organ)}: {escape(term)}</h2>", *_section(found)]
        with outputs(shapes.folder) as draft:
            write_text(draft / "tests.html", document("Group study", parts))


def _section(found: Difference) -> Iterator[str]:
    answer = "Shape differs" if found.p <= ALPHA else "The global test finds no difference in shape"
    yield f"<p><b>{answer}</b> (p = {found.p:.4f}, {found.cases} cases)."
    yield f"Effects: {escape(found.contrast)}.</p>"
    rows = (
        [
            MEASURES[row["measure"]],
            f"{row['effect']:.3g}",
            f"{row['p']:.4f}",
            f"{row['significant_share']:.1%}" if "significant_share" in row else "",
        ]
        for row in found.rows()
    )
    yield table(["Measure", "Effect", "p", "Significant area"], rows)
    for name, values in found.maps.items():
        views = [_view(found.surface, values, side) for side in _SIDES]
        where = "Strong colour within a black line marks" if values.significant.any() else "No place has"
        scale = f"from \N{MINUS SIGN}{values.top_mm:.2g} mm (blue) to +{values.top_mm:.2g} mm (red)"
        yield picture(
            side_by_side(views, _SHOWN + 6, _SHOWN + 20),
            f"{name.capitalize()} on the mean shape, {scale}. {where} a corrected p of {ALPHA} or less.",
        )


def _view(surface: Surface, values: Map, side: str) -> str:
    eye, up = np.array(_SIDES[side], float)
    at_vertices = np.column_stack([values.effects_mm / values.top_mm, np.log(values.p), surface.normals])
    seen, drawn = _rendered(surface, np.array([-up, np.cross(up, eye), eye]), at_vertices)
    significant = drawn & (seen[..., 1] <= np.log(ALPHA))
    strength = seen[..., 0] * np.where(significant, 1, _FADED)
    colours = np.stack([np.interp(strength, (-1, 0, 1), part) for part in _RAMP.T], axis=-1)
    colours *= 0.55 + 0.45 * np.abs(unit(seen[..., 2:]) @ eye)[..., None]
    colours[(significant != np.roll(significant, 1, 0)) | (significant != np.roll(significant, 1, 1))] = 0
    colours[~drawn] = 255
    return bitmap(colours.astype(np.uint8), _SHOWN) + text(f"from {side}", _SHOWN / 2, _SHOWN + 14, "middle")


def _rendered(surface: Surface, axes: Array, values: Array) -> tuple[Array, Array]:
    """Return the values (vertices, k) that each pixel sees, and which see any. Axes: down, right, near."""
    places = surface.vertices @ axes.T
    places -= (places.min(axis=0) + places.max(axis=0)) / 2
    places = places * (_PIXELS - 4) / np.ptp(surface.vertices, axis=0).max() + _PIXELS / 2
    facing = surface.triangles[surface.area_vectors @ axes[2] > 0]
    corners = np.hstack([places, values])[facing]
    sides = norm(corners[..., :2] - np.roll(corners[..., :2], 1, axis=1)).max(axis=1)
    steps, points = np.ceil(1.5 * sides).astype(int) + 1, []
    for count in np.unique(steps):  # points under a pixel apart
        first, second = np.triu_indices(count + 1)
        weights = np.column_stack([first, second - first, count - second]) / count
        points.append((weights @ corners[steps == count]).reshape(-1, corners.shape[2]))
    every = np.concatenate(points)
    every = every[np.argsort(every[:, 2])]
    image = np.full((_PIXELS, _PIXELS, values.shape[1]), np.nan)
    image[tuple(every[:, :2].astype(int).T)] = every[:, 3:]  # the nearest comes last
    return np.nan_to_num(image), ~np.isnan(image[..., 0])
