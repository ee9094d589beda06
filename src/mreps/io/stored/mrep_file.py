"""`.mrep.json`: one m-rep as readable text, atom by atom.

Version 2 lets a figure have `subfigures`, whose atoms follow the host's. Version 1 is that without any.
"""

import json
from operator import index
from typing import Any

import numpy as np

from mreps.base.arrays import Array
from mreps.base.choices import require_choice
from mreps.base.errors import InputError
from mreps.io.files import Source, as_points, json_text, read_text, reading, write_text
from mreps.io.stored.archive import Format
from mreps.medial.figure import Figure, Kind
from mreps.medial.mrep import MRep

MREP = Format("mreps m-rep", 2)


def read_mrep(source: Source) -> MRep:
    return mrep_from_text(read_text(source), source)


def write_mrep(target: Source, model: MRep, organ: str = "") -> None:
    write_text(target, mrep_to_text(model, organ))


def mrep_to_text(model: MRep, organ: str = "") -> str:
    atoms = [
        {"hub": hub, "directions": directions, "lengths": model.lengths[own]}
        for hub, directions, own in zip(model.hubs, model.directions, _own_lengths(model.figure), strict=True)
    ]
    tree = {"organ": organ, "coordinate_system": "LPS", "units": "mm", "figure": model.figure, "atoms": atoms}
    return json_text(MREP.header() | tree)


def mrep_from_text(text: str, source: object = "The m-rep") -> MRep:
    with reading(source, "m-rep file"):
        tree = json.loads(text)
        MREP.check(source, tree)
        if (tree["coordinate_system"], tree["units"]) != ("LPS", "mm"):
            raise InputError(f"{source} is not in LPS millimetres. Convert its hubs and directions.")
        try:
            figure, atoms = _figure(tree["figure"]), tree["atoms"]
            if figure.indentation:
                raise ValueError("its host is an indentation")
            if len(atoms) != figure.atoms:
                raise ValueError(f"its figure has {figure.atoms} atoms, not {len(atoms)}")
            lengths = np.empty(figure.lengths)
            for atom, own in zip(atoms, _own_lengths(figure), strict=True):
                lengths[own] = np.reshape(atom["lengths"], own.shape)
            directions = np.array([atom["directions"] for atom in atoms], dtype=float)
            return MRep(figure, as_points([atom["hub"] for atom in atoms]), directions, lengths)
        except InputError as error:
            raise InputError(f"{source}: {error}") from error


def _figure(tree: Any) -> Figure:
    require_choice("figure", tree["kind"], Kind)
    if not isinstance(indentation := tree.get("indentation", False), bool):
        raise ValueError("`indentation` must be true or false")
    subfigures = tuple(map(_figure, tree.get("subfigures", ())))
    return Figure(tree["kind"], index(tree["rows"]), index(tree["cols"]), indentation, subfigures)


def _own_lengths(figure: Figure) -> list[Array]:
    """Return where each atom's lengths lie among the m-rep's."""
    wiring = figure.wiring
    return [np.unique(wiring.spoke_length[wiring.spoke_atom == atom]) for atom in range(figure.atoms)]
