"""Showing a `.mrep.json` file that was dropped on Slicer."""

from typing import Any

import vtk

from mreps.base.errors import InputError
from mreps.io.names import case_name
from mreps.io.standards import style_of
from mreps.io.stored.mrep_file import read_mrep
from mreps_slicer.scene import models

_ROLE = "dropped"


def load_dropped(reader: Any, file: str) -> bool:
    """Add the boundary, the medial sheet, the atoms and the spokes, and tell Slicer's reader of them."""
    try:
        model = read_mrep(file)
    except InputError as error:
        reader.userMessages().AddMessage(vtk.vtkCommand.ErrorEvent, str(error))
        return False
    style = style_of(case_name(file))
    boundary = models.add_model(style.title, _ROLE, style.colour)
    boundary.GetDisplayNode().SetOpacity(0.4)
    models.set_surface(boundary, model.surface)
    parts = models.add_skeleton(model, style.title, _ROLE, scratch=False)
    reader.loadedNodes = [node.GetID() for node in (boundary, *parts)]
    return True
