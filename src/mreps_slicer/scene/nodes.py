"""Making and finding nodes, and where they lie."""

import base64
from pathlib import Path
from typing import Any

import numpy as np
import slicer
import vtk

from mreps.base.arrays import Array
from mreps.base.errors import InputError
from mreps.io.files import RAS_TO_LPS

Node = Any
"""A vtkMRMLNode."""

LPS_TO_RAS = RAS_TO_LPS  # the map is its own inverse
ROUNDING_MM = 0.2  # positions with one decimal are less far off than this
ROLE = "mreps.role"  # attribute: what a node is to mreps
ORGAN = "mreps.organ"  # attribute
FAILED = "mreps.failed"  # attribute of a result: the IDs, in JSON, of the segments that are not to be used
IMAGE = "mreps.image"  # reference
RESULT, BOUNDARY = "result", "boundary"  # the roles of a result's segmentation and of its models


def add_node(kind: str, name: str, role: str = "", *, scratch: bool = False) -> Node:
    """Add a vtkMRML<kind>Node. A scratch node is left out of saved scenes and, as a rule, of selectors."""
    node = getattr(slicer, f"vtkMRML{kind}Node")()
    node.SetName(name if scratch else slicer.mrmlScene.GetUniqueNameByString(name))
    node.SetAttribute(ROLE, role or None)
    if scratch:
        node.SetHideFromEditors(kind != "Segmentation")  # Slicer expects each of those in its Data tree
        node.SetSaveWithScene(False)
    slicer.mrmlScene.AddNode(node)
    if node.IsA("vtkMRMLDisplayableNode"):
        node.CreateDefaultDisplayNodes()
        node.GetDisplayNode().SetSaveWithScene(not scratch)
    return node


def with_role(role: str, image: Node = None) -> list[Node]:
    """Return the nodes that have a role, oldest first; if an image is given, only its own."""
    found = [node for node in slicer.mrmlScene.GetNodes() if node.GetAttribute(ROLE) == role]
    return [node for node in found if image is None or node.GetNodeReference(IMAGE) is image]


def remove(*nodes: Node) -> None:
    """Remove nodes, with their display and storage nodes. A legend must go before the display it keys."""
    for node in nodes:
        if in_scene(node):
            for part in (*reversed(references(node, "display")), *references(node, "storage"), node):
                slicer.mrmlScene.RemoveNode(part)


def in_scene(node: Node) -> bool:
    return node is not None and bool(slicer.mrmlScene.IsNodePresent(node))


def references(node: Node, role: str) -> list[Node]:
    found = (node.GetNthNodeReference(role, n) for n in range(node.GetNumberOfNodeReferences(role)))
    return [other for other in found if other is not None]


def to_lps(node: Node) -> Array:
    """Return the matrix from a node's own RAS, through its parent transforms, to the world's LPS."""
    own_to_world, parent = np.eye(4), node
    while parent := parent.GetParentTransformNode():
        if parent.IsLinear():
            matrix = vtk.vtkMatrix4x4()
            parent.GetMatrixTransformToParent(matrix)
            own_to_world = slicer.util.arrayFromVTKMatrix(matrix) @ own_to_world
        elif not _is_rounding(parent):
            raise InputError(
                f'"{node.GetName()}" lies under a transform that warps it. In the Data module, right-click '
                'its transform icon and choose "Harden transform".'
            )
    return RAS_TO_LPS @ own_to_world


def _is_rounding(transform: Node) -> bool:
    """Slicer puts a DICOM series under a grid transform if a slice is even 0.001 mm off its place."""
    field = transform.GetTransformToParentAs("vtkOrientedGridTransform", False)
    grid = field and field.GetDisplacementGrid()
    if not grid or field.GetDisplacementShift():
        return False
    return abs(field.GetDisplacementScale()) * grid.GetPointData().GetScalars().GetRange(-1)[1] <= ROUNDING_MM


def read_transform(file: Path, name: str) -> Node:
    """Add a displacement field from a scratch file, which is used up."""
    node, storage = add_node("GridTransform", name), slicer.vtkMRMLTransformStorageNode()
    storage.SetFileName(str(file))
    storage.ReadData(node)
    file.unlink()
    return node


def store_bytes(text_node: Node, data: Array) -> None:
    """Keep bytes in a text node, which is saved with the scene."""
    text_node.SetForceCreateStorageNode(True)
    text_node.SetText(base64.encodebytes(data.tobytes()).decode())


def stored_bytes(text_node: Node) -> Array:
    try:
        return np.frombuffer(base64.b64decode(text_node.GetText()), np.uint8)
    except ValueError:
        raise InputError(f'"{text_node.GetName()}" has been changed by hand. Load the scene again.') from None
