"""`pictures.json`: small cuts through a case's organs, so that the page of a folder needs no scan."""

import json
from base64 import b64encode
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from mreps.base.arrays import Array
from mreps.io.files import read_json, reading

PICTURES_FILE = "pictures.json"
SIDE = 400  # of a cut, in the units of its lines
_QUALITY = 75


@dataclass(frozen=True, eq=False)
class Cut:
    """A square of one plane. Lines are (n, 2): to the right and down, from 0 to `SIDE`."""

    plane: str
    width_mm: float
    grey: Array  # bytes, [row, column]
    outlines: dict[str, list[Array]]  # closed, by organ
    flagged: list[Array]  # the stretches of the organ's outline that lie in patches


Pictures = dict[str, dict[str, list[Cut]]]
"""For each organ, its "planes" and its "patches"."""


def write_pictures(folder: Path, pictures: Pictures) -> None:
    tree = {
        organ: {kind: [_stored(cut) for cut in cuts] for kind, cuts in own.items()}
        for organ, own in pictures.items()
    }
    (folder / PICTURES_FILE).write_text(json.dumps(tree, separators=(",", ":")), encoding="utf-8")


def read_pictures(folder: Path) -> dict[str, dict[str, list[dict[str, Any]]]]:
    """Return the cuts as they are stored: the grey values as JPEG in base 64, and lines as SVG path data."""
    with reading(folder / PICTURES_FILE, "file of pictures"):
        return read_json(folder / PICTURES_FILE)


def _stored(cut: Cut) -> dict[str, Any]:
    return {
        "plane": cut.plane,
        "width_mm": round(cut.width_mm),
        "jpeg": b64encode(_jpeg(cut.grey)).decode(),
        "outlines": {
            name: "".join(f"{_path(one)}z" for one in lines) for name, lines in cut.outlines.items()
        },
        "flagged": "".join(map(_path, cut.flagged)),
    }


def _path(line: Array) -> str:
    """Return a line in whole steps, each of about a sixtieth of the picture."""
    along = np.concatenate([[0], np.linalg.norm(np.diff(line, axis=0), axis=1).cumsum()])
    kept = np.union1d(np.unique(along // (SIDE / 60), return_index=True)[1], [len(line) - 1])
    first, *steps = np.diff(np.rint(line[kept]).astype(int), axis=0, prepend=0).tolist()
    moves = " ".join(f"{x} {y}" for x, y in steps or [(0, 0)]).replace(" -", "-")
    return f"M{first[0]} {first[1]}l{moves}"


def _jpeg(grey: Array) -> bytes:
    from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
    from vtkmodules.vtkCommonDataModel import vtkImageData
    from vtkmodules.vtkIOImage import vtkJPEGWriter

    image, writer = vtkImageData(), vtkJPEGWriter()
    image.SetDimensions(grey.shape[1], grey.shape[0], 1)
    image.GetPointData().SetScalars(numpy_to_vtk(grey[::-1].ravel(), deep=True))
    writer.SetInputData(image)
    writer.SetQuality(_QUALITY)
    writer.WriteToMemoryOn()
    writer.Write()
    return vtk_to_numpy(writer.GetResult()).tobytes()
