"""Slicer's markups: `.mrk.json` points and curves, and `.fcsv` points."""

import csv
import json
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unicodedata import normalize

import numpy as np

from mreps.base.arrays import Array, norm
from mreps.base.errors import InputError
from mreps.base.words import listed
from mreps.imaging.marks import Contour, Landmarks, landmark_key
from mreps.imaging.transforms import apply
from mreps.io import limits
from mreps.io.files import RAS_TO_LPS, Source, as_points, read_text, reading

LANDMARK_TOLERANCE_MM = 2.0
_POINTS_A_SPAN = 10  # as Slicer draws a curve
_OFF_PLANE_MM = 1.0
_MM_PER_UNIT = {"mm": 1.0, "um": 1e-3, "cm": 10.0, "m": 1e3}
_SYSTEMS = {"LPS": np.eye(4), "1": np.eye(4), "RAS": RAS_TO_LPS, "0": RAS_TO_LPS}
_FCSV_COLUMNS = "id,x,y,z,ow,ox,oy,oz,vis,sel,lock,label,desc"
_NUMBERED = re.compile(r"[-_ ]\d+$")


@dataclass(frozen=True, eq=False)
class Markup:
    """One of Slicer's nodes, with those of its control points that have been placed."""

    kind: str  # "Fiducial", "ClosedCurve", "Curve", "Line"...
    name: str  # often empty, since Slicer names a node after its file
    points: Array
    labels: tuple[str, ...]
    descriptions: tuple[str, ...]

    @property
    def is_curve(self) -> bool:
        return self.kind in ("ClosedCurve", "Curve")

    @property
    def stem(self) -> str:
        """The node's name when its first point was placed: Slicer labels them NAME-1, NAME-2..."""
        return _NUMBERED.sub("", self.labels[0]) if self.labels else ""


def read_markups(source: Source) -> tuple[Markup, ...]:
    path = Path(source)
    with reading(path, "markups file"):
        text = read_text(path)
        if path.suffix.lower() == ".fcsv":
            return (_from_fcsv(path, text),)
        return tuple(_from_json(path, tree) for tree in json.loads(text)["markups"])


def read_points(source: Source) -> Array:
    """Return every control point of the file, (n, 3)."""
    return np.concatenate([markup.points for markup in _with_points(source)])


def read_landmarks(source: Source) -> Landmarks:
    return landmarks_in(_with_points(source), source)


def landmarks_in(markups: Sequence[Markup], source: object) -> Landmarks:
    """Name each point by its label. A description such as "3 mm" gives its tolerance."""
    names = tuple(label for markup in markups for label in markup.labels)
    if "" in names:
        raise InputError(
            f"{source} has a point without a label. Landmarks are matched by name, so name each."
        )
    if twice := [name for name, count in Counter(map(landmark_key, names)).items() if count > 1]:
        raise InputError(f"{source} has several points called {listed(twice)}. Give each its own name.")
    tolerances = [_tolerance(text) for markup in markups for text in markup.descriptions]
    return Landmarks(names, np.concatenate([markup.points for markup in markups]), np.array(tolerances))


def curve_contour(markup: Markup, source: object) -> Contour:
    """Return the curve that Slicer shows: a cubic spline through the control points."""
    from scipy.interpolate import CubicSpline

    closed, points = markup.kind == "ClosedCurve", markup.points
    repeats = norm(points - np.roll(points, -1, axis=0)) < 1e-6
    repeats[-1] &= closed
    points = points[~repeats]
    if len(points) < 2 + closed:
        raise InputError(
            f"{source} has a curve of only {len(points)} distinct points. Finish it or delete it."
        )
    off_plane = np.ptp(points @ Contour(points).normal)
    if closed and off_plane > _OFF_PLANE_MM:
        raise InputError(
            f"{source} has a closed curve {off_plane:.1f} mm out of one plane. Draw it on one slice."
        )
    knots = np.concatenate([points, points[:1]]) if closed else points
    limits.check_count(source, len(knots) * _POINTS_A_SPAN, limits.CONTOUR_POINTS, "points along a curve")
    spline = CubicSpline(np.arange(len(knots)), knots, bc_type="periodic" if closed else "clamped")
    return Contour(
        spline(np.arange((len(knots) - 1) * _POINTS_A_SPAN + (not closed)) / _POINTS_A_SPAN), closed
    )


def _with_points(source: Source) -> list[Markup]:
    markups = [markup for markup in read_markups(source) if len(markup.points)]
    if not markups:
        raise InputError(f"{source} holds no placed points. Place them in Slicer and save it again.")
    return markups


def _tolerance(description: str) -> float:
    found = re.search(r"(\d*[.,]?\d+)\s*mm\b", description)
    return (float(found[1].replace(",", ".")) if found else 0.0) or LANDMARK_TOLERANCE_MM


def _to_lps(path: Path, system: object, points: Array) -> Array:
    matrix = _SYSTEMS.get(str(system).strip().upper())
    if matrix is None:
        raise InputError(
            f"{path} gives its points in the coordinate system {system!r}. Save it in LPS or RAS."
        )
    return apply(matrix, points)


def _is_placed(point: dict[str, Any]) -> bool:
    status = point.get("positionStatus", "defined").strip().lower()
    if status not in ("defined", "undefined", "preview", "missing"):
        raise ValueError(f"a point's positionStatus is {status!r}")
    return bool(status == "defined")


def _from_json(path: Path, tree: dict[str, Any]) -> Markup:
    placed = [point for point in tree.get("controlPoints") or [] if _is_placed(point)]
    units = tree.get("coordinateUnits") or "mm"
    units = units if isinstance(units, str) else units[0]  # or a code: value, scheme, meaning
    if units not in _MM_PER_UNIT:
        raise InputError(f"{path} gives its points in {units!r}. Save it in millimetres.")
    points = as_points([point["position"] for point in placed]) * _MM_PER_UNIT[units]
    return Markup(
        str(tree["type"]).strip(),
        str(tree.get("name") or ""),
        _to_lps(path, tree.get("coordinateSystem", "LPS"), points),
        tuple(normalize("NFC", str(point.get("label") or "")).strip() for point in placed),
        tuple(str(point.get("description") or "") for point in placed),
    )


def _from_fcsv(path: Path, text: str) -> Markup:
    header, rows = {}, []
    # Slicer saves a file that came with Windows line ends with a stray one before its last two columns.
    text = re.sub(r"\n(,\d,\d)$", r"\1", text, flags=re.MULTILINE)
    for row in csv.reader(text.split("\n"), skipinitialspace=True):
        cells = [cell.strip() for cell in row]
        if any(cells) and cells[0].startswith("#"):
            key, _, value = ",".join(cells).partition("=")
            header[key.strip("# ").lower()] = value.strip(", ")
        elif any(cells):
            rows.append(cells)
    columns = header.get("columns", _FCSV_COLUMNS).lower().split(",")
    points = [dict(zip(columns, row, strict=False)) for row in rows]
    # Slicer appends two unnamed columns; the first is 2 for a point that has been placed.
    placed = [
        point for point, row in zip(points, rows, strict=True) if row[14:15] not in (["0"], ["1"], ["3"])
    ]
    if "coordinatesystem" not in header:
        raise InputError(
            f"{path} does not say if it is RAS or LPS. Add a line such as '# CoordinateSystem = RAS'."
        )
    return Markup(
        "Fiducial",
        "",
        _to_lps(
            path, header["coordinatesystem"], as_points([[point[axis] for axis in "xyz"] for point in placed])
        ),
        tuple(normalize("NFC", point.get("label", "")) for point in placed),
        tuple(point.get("desc", "") for point in placed),
    )
