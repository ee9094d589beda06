"""Small charts and pictures as SVG. A page of them takes milliseconds, where Matplotlib takes seconds."""

import struct
import zlib
from base64 import b64encode
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from html import escape
from typing import Any

import numpy as np

from mreps.base.arrays import Array

GREY = "#8a8f98"
_WIDTH, _HEIGHT = 350, 330
_LEFT, _RIGHT, _TOP, _BOTTOM = 58, 336, 30, 240  # of the plotted area
_MARKERS = {
    "dot": "m-3 0a3 3 0 1 0 6 0a3 3 0 1 0-6 0",
    "square": "m-3-3h6v6h-6z",
    "cross": "m-3-3l6 6m0-6l-6 6",
    "up": "m0-3l3 6h-6z",
    "down": "m0 3l3-6h-6z",
    "": "",
}


@dataclass(frozen=True, eq=False)
class Curve:
    x: Any
    y: Any  # points at which it is not finite are left out
    colour: str
    marker: str = ""
    line: str = "solid"  # or "dotted", or ""
    label: str = ""


def element(tag: str, content: str = "", **attributes: object) -> str:
    """`stroke_width` stands for `stroke-width`. `content` is markup."""
    given = "".join(f' {name.replace("_", "-")}="{escape(str(value))}"' for name, value in attributes.items())
    return f"<{tag}{given}>{content}</{tag}>"


def text(words: str, x: float, y: float, anchor: str = "start", **attributes: object) -> str:
    return element("text", escape(words), x=f"{x:.1f}", y=f"{y:.1f}", text_anchor=anchor, **attributes)


def path_of(lines: Iterable[Array]) -> str:
    """Return the path data of polylines, each (n, 2)."""
    return "".join(
        "M" + " ".join(f"{value:.1f}" for value in line.ravel().tolist()) for line in lines if len(line)
    )


def side_by_side(panels: Sequence[str], width: int = _WIDTH, height: int = _HEIGHT) -> str:
    """Return a whole SVG document."""
    placed = (element("g", panel, transform=f"translate({k * width})") for k, panel in enumerate(panels))
    return element(
        "svg",
        "".join(placed),
        xmlns="http://www.w3.org/2000/svg",
        width=width * len(panels),
        height=height,
        viewBox=f"0 0 {width * len(panels)} {height}",
        font_family="system-ui, sans-serif",
        font_size=12,
    )


def chart(
    title: str, curves: Sequence[Curve], x_label: str, y_label: str = "", *, shares: bool = False
) -> str:
    """Return a panel with a legend below. Its x counts cases, unless both axes are `shares`."""
    points = [np.column_stack([curve.x, curve.y]).astype(float) for curve in curves]
    every = np.concatenate([np.empty((0, 2)), *points])
    (x_span, x_ticks), (y_span, y_ticks) = _scale(every[:, 0], whole=not shares), _scale(every[:, 1])

    def across(values: Any) -> Any:
        return np.interp(values, x_span, (_LEFT, _RIGHT))

    def up(values: Any) -> Any:
        return np.interp(values, y_span, (_BOTTOM, _TOP))

    def shown(value: float) -> str:
        return f"{100 * value:.6g}%" if shares else f"{value:.6g}"

    grid = [f"M{across(x):.1f} {_TOP}V{_BOTTOM}" for x in x_ticks] + [
        f"M{_LEFT} {up(y):.1f}H{_RIGHT}" for y in y_ticks
    ]
    parts = [
        text(title, _LEFT, _TOP - 12, font_size=14),
        element("path", d="".join(grid), stroke="#e6e8ec"),
        element("path", d=f"M{_LEFT} {_TOP}V{_BOTTOM}H{_RIGHT}", stroke="#1c2026", fill="none"),
        *(text(shown(x), across(x), _BOTTOM + 16, "middle") for x in x_ticks),
        *(text(shown(y), _LEFT - 6, up(y) + 4, "end") for y in y_ticks),
        text(x_label, (_LEFT + _RIGHT) / 2, _BOTTOM + 35, "middle"),
        text(y_label, -(_TOP + _BOTTOM) / 2, 13, "middle", transform="rotate(-90)"),
    ]
    for curve, own in zip(curves, points, strict=True):
        kept = own[np.isfinite(own).all(axis=1)]
        parts.append(_drawn(curve, np.column_stack([across(kept[:, 0]), up(kept[:, 1])])))
    named = [curve for curve in curves if curve.label]
    columns = 3 if len(named) > 2 else 2
    for place, curve in enumerate(named):
        x, y = _LEFT - 20 + place % columns * 300 / columns, _BOTTOM + 58 + place // columns * 18
        sample = np.array([[x, y - 4]] if curve.marker else [[x - 8, y - 4], [x + 6, y - 4]])
        parts += [_drawn(curve, sample), text(curve.label, x + 10, y)]
    return "".join(parts)


def bitmap(values: Array, size: int) -> str:
    """Return bytes, indexed [row, column] and perhaps [red, green, blue], as a square picture."""

    def chunk(kind: bytes, data: bytes) -> bytes:
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header = struct.pack(">2I5B", values.shape[1], values.shape[0], 8, 2 * (values.ndim == 3), 0, 0, 0)
    rows = zlib.compress(np.insert(values.reshape(len(values), -1), 0, 0, axis=1).tobytes())  # 0: no filter
    png = b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", rows) + chunk(b"IEND", b"")
    return element("image", href=data_link("image/png", png), width=size, height=size)


def data_link(kind: str, data: bytes) -> str:
    return f"data:{kind};base64,{b64encode(data).decode()}"


def _drawn(curve: Curve, places: Array) -> str:
    dashes = "2 3" if curve.line == "dotted" else "none"
    line = element(
        "path",
        d=path_of([places] if curve.line else []),
        fill="none",
        stroke_width=1.6,
        stroke_dasharray=dashes,
    )
    marks = "".join(f"M{x:.1f} {y:.1f}{_MARKERS[curve.marker]}" for x, y in (places if curve.marker else ()))
    return element("g", line + element("path", d=marks, fill=curve.colour), stroke=curve.colour)


def _scale(values: Array, *, whole: bool = False) -> tuple[tuple[float, float], Array]:
    """Return an axis' ends, and round values between them."""
    finite = values[np.isfinite(values)]
    low, high = (finite.min(), finite.max()) if finite.size else (0.0, 1.0)
    margin = 0.05 * (high - low if high - low > 1e-4 * abs(high) else abs(high) or 1)
    low, high = low - margin, high + margin
    steps = 10 ** np.floor(np.log10((high - low) / 6)) * np.array([1, 2, 5, 10])
    step = max(steps[steps >= (high - low) / 6][0], whole)
    return (low, high), (step * np.arange(np.ceil(low / step), high / step)).round(10) + 0
