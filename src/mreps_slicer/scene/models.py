"""Surfaces and m-reps as model nodes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import slicer
import vtk

from mreps.base.arrays import Array
from mreps.imaging.surface import Surface
from mreps.imaging.transforms import apply
from mreps.io.meshes import lines_mesh, surface_mesh
from mreps.io.names import case_name
from mreps.io.standards import style_of
from mreps.io.stored.mrep_file import read_mrep
from mreps.medial.mrep import MRep
from mreps_slicer.scene.nodes import LPS_TO_RAS, Node, add_node, remove, with_role

_COLOURS, _SIGNED, _DROPPED = "colours", "signed colours", "dropped"  # roles
_RAMPS = {
    _COLOURS: np.array([(0.2, 0.7, 0.9), (1.0, 0.9, 0.2), (0.9, 0.1, 0.1)]),  # blue, yellow, red
    _SIGNED: np.array([(0.1, 0.35, 0.8), (0.94, 0.94, 0.94), (0.8, 0.15, 0.15)]),  # blue, white, red
}


@dataclass(frozen=True)
class Scale:
    """A point array that colours a model, from 0 to `top`, or from `-top` if it is signed."""

    array: str
    title: str
    top: float
    signed: bool = False


def add_model(name: str, role: str, colour: Any = (1, 1, 1), *, scratch: bool = False) -> Node:
    """Add an empty model that will also show as an outline in the slice views."""
    node = add_node("Model", name, role, scratch=scratch)
    display = node.GetDisplayNode()
    display.SetColor(*colour)
    display.SetVisibility2D(True)
    display.SetSliceIntersectionThickness(2)
    return node


def set_surface(node: Node, surface: Surface, **arrays: Array) -> None:
    node.SetAndObservePolyData(surface_mesh(surface.transformed(LPS_TO_RAS), arrays))


def colour_by(node: Node, scale: Scale, *, legend: bool) -> None:
    display = node.GetDisplayNode()
    with slicer.util.NodeModify(display):
        display.SetActiveScalar(scale.array, vtk.vtkAssignAttribute.POINT_DATA)
        display.SetAndObserveColorNodeID(_colour_table(_SIGNED if scale.signed else _COLOURS).GetID())
        display.SetScalarRangeFlag(display.UseManualScalarRange)
        display.SetScalarRange(-scale.top if scale.signed else 0, scale.top)
        display.SetScalarVisibility(True)
    if legend:
        key = slicer.modules.colors.logic().AddDefaultColorLegendDisplayNode(node)
        key.SetSaveWithScene(node.GetSaveWithScene())
        key.SetTitleText(scale.title)
        key.SetUseColorNamesForLabels(False)
        key.SetNumberOfLabels(3)
        key.SetSize(0.1, 0.25)
        for text in key.GetTitleTextProperty(), key.GetLabelTextProperty():
            text.SetFontSize(8)
        key.SetPosition(0.98, 0.02)


def set_visible(node: Node, visible: bool) -> None:
    """Show or hide a node, with its legend if it has one."""
    for index in range(node.GetNumberOfDisplayNodes()):
        node.GetNthDisplayNode(index).SetVisibility(visible)


def show_outlines(role: str, surfaces: dict[str, Surface]) -> None:
    """Show surfaces as thin white lines, in place of those that had this role."""
    remove(*with_role(role))
    for name, surface in surfaces.items():
        node = add_model(name, role, scratch=True)
        node.GetDisplayNode().SetSliceIntersectionThickness(1)
        node.GetDisplayNode().SetOpacity(0.4)
        set_surface(node, surface)


def add_skeleton(model: MRep, name: str, role: str, *, scratch: bool) -> list[Node]:
    """Add an m-rep's medial sheet or chain, its atoms and its spokes, for the 3D view."""
    nodes = []
    for part, colour in ("sheet", (0.3, 0.8, 0.4)), ("atoms", (1.0, 0.9, 0.2)), ("spokes", (0.9, 0.4, 0.9)):
        nodes.append(add_model(f"{name} {part}", role, colour, scratch=scratch))
        nodes[-1].GetDisplayNode().SetVisibility2D(False)
        nodes[-1].GetDisplayNode().SetLineWidth(2)
    set_skeleton(nodes, model)
    return nodes


def add_mrep_file(file: str) -> list[Node]:
    """Add the boundary, the medial sheet, the atoms and the spokes of a `.mrep.json` file."""
    model, style = read_mrep(file), style_of(case_name(file))
    boundary = add_model(style.title, _DROPPED, style.colour)
    boundary.GetDisplayNode().SetOpacity(0.4)
    set_surface(boundary, model.surface)
    return [boundary, *add_skeleton(model, style.title, _DROPPED, scratch=False)]


def set_skeleton(nodes: list[Node], model: MRep) -> None:
    hubs = apply(LPS_TO_RAS, model.hubs)
    spokes = lines_mesh(apply(LPS_TO_RAS, model.spoke_hubs), apply(LPS_TO_RAS, model.tips))
    sheet = _cells(hubs, model.figure.links, model.figure.sheet)
    ball, atoms = vtk.vtkSphereSource(), vtk.vtkGlyph3D()
    ball.SetRadius(0.035 * model.size_mm)
    atoms.SetSourceConnection(ball.GetOutputPort())
    atoms.SetInputData(sheet)
    atoms.Update()
    for node, mesh in zip(nodes, (sheet, atoms.GetOutput(), spokes), strict=True):
        node.SetAndObservePolyData(mesh)


def _cells(points: Array, lines: Array, quads: Array) -> Any:
    mesh, places = vtk.vtkPolyData(), vtk.vtkPoints()
    for point in points.tolist():
        places.InsertNextPoint(point)
    mesh.SetPoints(places)
    for cells, assign in (lines, mesh.SetLines), (quads, mesh.SetPolys):
        array = vtk.vtkCellArray()
        for cell in cells:
            array.InsertNextCell(len(cell), cell.tolist())
        assign(array)
    return mesh


def _colour_table(role: str) -> Node:
    if tables := with_role(role):
        return tables[0]
    table = add_node("ColorTable", f"M-rep {role}", role)
    table.SetHideFromEditors(False)  # or the Save dialog would leave it out
    shades = np.column_stack([np.interp(np.linspace(0, 2, 32), range(3), part) for part in _RAMPS[role].T])
    with slicer.util.NodeModify(table):
        table.SetTypeToUser()
        table.SetNumberOfColors(len(shades))
        for index, shade in enumerate(shades.tolist()):
            table.SetColor(index, str(index), *shade, 1.0)
    return table
