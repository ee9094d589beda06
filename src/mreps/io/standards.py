"""Standard organ names, colours and terminology."""

import colorsys
import math
import re
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from operator import mul
from unicodedata import normalize

Code = tuple[str, str, str]
"""A coding scheme, a value in it, and its meaning."""


@dataclass(frozen=True)
class Standard:
    title: str
    code: str  # SNOMED CT, as in DICOM part 16
    colour: tuple[int, int, int]
    synonyms: tuple[str, ...] = ()


@dataclass(frozen=True)
class Style:
    """How an organ is shown. A name that is not in the table keeps its spelling and has no code."""

    title: str
    colour: tuple[float, ...]  # red, green and blue, from 0 to 1
    standard: Standard | None
    category: Code
    kind: Code
    side: Code | None = None

    @property
    def terminology(self) -> str:
        """The codes as Slicer's segments hold them."""
        return _TERMINOLOGY.format(
            *("^".join(code or [""] * 3) for code in (self.category, self.kind, self.side))
        )


STANDARDS = (
    Standard("Bladder", "89837001", (222, 154, 132), ("urinary bladder",)),
    Standard("Prostate", "41216001", (230, 158, 140), ("prostate gland",)),
    Standard("Rectum", "34402009", (160, 112, 72)),
    Standard("Seminal vesicle", "64739004", (245, 172, 147), ("seminal vesicles", "seminalves")),
    Standard("Uterus", "35039007", (226, 130, 176)),
    Standard("Femur", "71341001", (241, 214, 145)),
    Standard("Head of femur", "2812003", (232, 204, 130), ("femur head", "femoral head")),
    Standard("Kidney", "64033007", (185, 102, 83)),
    Standard("Liver", "10200004", (221, 130, 101)),
    Standard("Spleen", "78961009", (157, 108, 162)),
    Standard("Pancreas", "15776009", (249, 180, 111)),
    Standard("Heart", "80891009", (206, 110, 84)),
    Standard("Lung", "39607008", (197, 165, 145)),
    Standard("Esophagus", "32849002", (211, 171, 143), ("oesophagus",)),
    Standard("Spinal cord", "2748008", (244, 214, 49)),
    Standard("Brain stem", "119238007", (126, 161, 197)),
    Standard("Mandible", "91609006", (222, 198, 101), ("bone mandible",)),
    Standard("Parotid gland", "45289007", (102, 184, 140), ("parotid",)),
    Standard("Submandibular gland", "54019009", (140, 196, 96), ("submandibular", "glnd submand")),
    Standard("Eyeball", "79652003", (194, 142, 0), ("eye",)),
    Standard("Optic nerve", "18234004", (99, 106, 24), ("opticnrv",)),
    Standard("Hippocampus", "5366008", (250, 210, 139)),
    Standard("Amygdala", "4958002", (98, 153, 112)),
    Standard("Caudate nucleus", "11000004", (30, 111, 85), ("caudate",)),
    Standard("Putamen", "89278009", (210, 157, 166)),
    Standard("Globus pallidus", "14738005", (48, 129, 126), ("pallidum",)),
    Standard("Thalamus", "42695009", (122, 101, 38)),
    Standard("Lateral ventricle", "66720007", (88, 106, 215)),
)
DISTINCT = 35  # the distance in CIELab at which two thin outlines on a scan are told apart
_SPARE_COLOURS = [
    colorsys.hsv_to_rgb(hue / 18, saturation, value)
    for saturation, value in ((0.7, 1.0), (0.4, 1.0), (0.75, 0.75))
    for hue in range(2, 17)  # none is red, which marks doubt
]
_RGB_TO_XYZ = ((0.4361, 0.3851, 0.1431), (0.2225, 0.7169, 0.0606), (0.0139, 0.0971, 0.7141))  # D50
_SIDES = {"l": "Left", "lt": "Left", "left": "Left", "r": "Right", "rt": "Right", "right": "Right"}
_MODIFIERS = {"Left": ("SCT", "7771000", "Left"), "Right": ("SCT", "24028007", "Right")}
_TISSUE, _ANATOMY = ("SCT", "85756007", "Tissue"), ("SCT", "123037004", "Anatomical Structure")
_TERMINOLOGY = (
    "Segmentation category and type - DICOM master list~{}~{}~{}~Anatomic codes - DICOM master list~^^~^^"
)


def words_of(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", normalize("NFKC", name).casefold())


_BY_SPELLING = {"".join(words_of(name)): row for row in STANDARDS for name in (row.title, *row.synonyms)}


def identify(name: str) -> tuple[Standard, str] | None:
    """Return the standard organ that a name means, and its side: "Left", "Right" or ""."""
    words = words_of(name)
    sides = [_SIDES[word] for word in words if word in _SIDES]
    standard = _BY_SPELLING.get("".join(word for word in words if word not in _SIDES))
    return (standard, "".join(sides)) if standard and len(sides) < 2 else None


def colours_of(names: Iterable[str]) -> dict[str, tuple[float, ...]]:
    """Return colours that can be told apart. Each is the standard one, unless an earlier is like it."""
    colours: dict[str, tuple[float, ...]] = {}

    def apart(colour: tuple[float, ...]) -> float:
        return min((math.dist(cielab(colour), cielab(other)) for other in colours.values()), default=math.inf)

    for name in names:
        own = style_of(name).colour
        colours[name] = own if apart(own) >= DISTINCT else max(_SPARE_COLOURS, key=apart)
    return colours


@cache
def cielab(colour: tuple[float, ...]) -> tuple[float, float, float]:
    """Return the L*, a* and b* of an sRGB colour."""
    linear = [((part + 0.055) / 1.055) ** 2.4 if part > 0.04045 else part / 12.92 for part in colour]
    shares = (sum(map(mul, row, linear)) / sum(row) for row in _RGB_TO_XYZ)
    x, y, z = (math.cbrt(share) if share > 0.008856 else 7.787 * share + 16 / 116 for share in shares)
    return 116 * y - 16, 500 * (x - y), 200 * (y - z)


def style_of(name: str) -> Style:
    known = identify(name)
    if known is None:
        hue = zlib.crc32(name.casefold().encode(errors="replace")) / 2**32
        return Style(name, colorsys.hsv_to_rgb(hue, 0.55, 0.9), None, _TISSUE, _TISSUE)
    standard, side = known
    return Style(
        f"{side} {standard.title.lower()}" if side else standard.title,
        tuple(part / 255 for part in standard.colour),
        standard,
        _ANATOMY,
        ("SCT", standard.code, standard.title),
        _MODIFIERS.get(side),
    )
