"""What a file's name says of its contents and its case, and names that are safe to write."""

import hashlib
import os
import re
from pathlib import Path
from typing import Literal

from mreps.io.files import (
    Source,
    reading,
)

Kind = Literal["image", "surface", "markups", "mrep", "prior", "table", "dicom", "folder"]
_ENDINGS: dict[Kind, tuple[str, ...]] = {  # an ending comes before any shorter one that it ends in
    "image": (".seg.nrrd", ".seg.nhdr", ".nii.gz", ".nii", ".nrrd", ".nhdr", ".mha", ".mhd")
    + (".hdr.gz", ".hdr", ".mgh.gz", ".mgh", ".mgz"),
    "surface": (".vtp", ".stl", ".ply"),
    "mrep": (".mrep.json",),
    "markups": (".mrk.json", ".fcsv"),
    "prior": (".mprior",),
    "table": (".csv", ".tsv"),
}
_UNSAFE = re.compile(
    r'[\x00-\x1f\x7f/\\:*?"<>|%]|^[. ]|[. ]$|^(?=(con|prn|aux|nul|com\d|lpt\d)(\.|$)).', re.IGNORECASE
)
_LONGEST_NAME = 120  # bytes; leaves room for endings under the usual 255
_DICOM_WITHOUT_PREAMBLE = re.compile(rb"[\x02\x08]\x00.\x00(..\x00\x00|[A-Z]{2})", re.DOTALL)


def kind_of(source: Source) -> Kind | None:
    """Return what a path holds, by its name. DICOM files have any name, so their first bytes decide."""
    path = header_of(Path(source))
    if path.is_dir():
        return "folder"
    for kind, endings in _ENDINGS.items():
        if path.name.lower().endswith(endings):
            return kind
    if not path.is_file():
        return None
    with reading(path, "file"), path.open("rb") as file:
        start = file.read(132)
    return "dicom" if start[128:] == b"DICM" or _DICOM_WITHOUT_PREAMBLE.match(start) else None


def header_of(path: Path) -> Path:
    """Return the `.hdr` that stands for an `.img`, and any other path as it is."""
    return next((file for file in _twins(path, "img", "hdr") if file.is_file()), path)


def voxels_beside(path: Path) -> Path | None:
    """Return the `.img` that a `.hdr` needs, whether it is there or not."""
    twins = _twins(path, "hdr", "img")
    return next((file for file in twins if file.is_file()), twins[0]) if twins else None


def _twins(path: Path, ending: str, other: str) -> list[Path]:
    found = re.fullmatch(rf"(.+)\.{ending}(\.gz)?", path.name, re.IGNORECASE)
    endings = (other, f"{other}.gz", other.upper(), f"{other}.gz".upper())
    return [path.with_name(f"{found[1]}.{each}") for each in endings] if found else []


def entries_of(folder: Path, *kinds: Kind) -> list[Path]:
    """Return what a folder holds of these kinds, each image once, and nothing hidden."""
    with reading(folder, "folder"):
        visible = sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    return [path for path in visible if header_of(path) == path and kind_of(path) in kinds]


def case_name(source: Source) -> str:
    """Return a file's name less its extensions, or a folder's name. Dots within a name are kept."""
    path = header_of(Path(source))
    if path.is_dir():
        return Path(os.path.abspath(path)).name  # noqa: PTH100 (resolve would follow a link)
    return without_ending(path.name)


def without_ending(name: str) -> str:
    known = [ending for endings in _ENDINGS.values() for ending in endings] + [".dcm", ".json"]
    ending = next((ending for ending in known if name.lower().endswith(ending)), "")
    return name[: len(name) - len(ending)]


def safe_name(text: str) -> str:
    """Return one path component that any system accepts. Different texts give different names."""
    name = _UNSAFE.sub(lambda found: f"%{ord(found[0]):02X}", text) or "%"
    raw = os.fsencode(name)
    if len(raw) <= _LONGEST_NAME:
        return name
    return f"{raw[: _LONGEST_NAME - 20].decode(errors='ignore')}%%{hashlib.sha256(raw).hexdigest()[:16]}"
