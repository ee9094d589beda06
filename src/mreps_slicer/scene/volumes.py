"""Volume nodes to and from volumes."""

import json
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import slicer
import vtk

from mreps.base.errors import InputError
from mreps.imaging.volume import DICOM_MODALITIES, Grid, Scan, Volume
from mreps.io.worlds import frame_if_unmoved
from mreps_slicer.scene.nodes import LPS_TO_RAS, Node, in_scene, to_lps

_FRAME = "mreps.frame"  # attribute


def grid_of(node: Node) -> Grid:
    if not in_scene(node) or node.GetImageData() is None:
        raise InputError("The image is empty or no longer in the scene. Load it again.")
    matrix = vtk.vtkMatrix4x4()
    node.GetIJKToRASMatrix(matrix)
    return Grid(node.GetImageData().GetDimensions(), to_lps(node) @ slicer.util.arrayFromVTKMatrix(matrix))


def volume_of(node: Node) -> Volume:
    """Return a view of the node's voxels, which is good until they change."""
    grid = grid_of(node)
    if node.GetImageData().GetNumberOfScalarComponents() != 1:
        raise InputError(f'"{node.GetName()}" has several values a voxel. Use Vector to Scalar Volume first.')
    return Volume(slicer.util.arrayFromVolume(node).T, grid.index_to_world)


def scan_of(channels: Sequence[Node]) -> Scan:
    volumes = tuple(map(volume_of, channels))
    hierarchy = slicer.mrmlScene.GetSubjectHierarchyNode()
    item = hierarchy.GetItemByDataNode(channels[0])
    modality = DICOM_MODALITIES.get(hierarchy.GetItemAttribute(item, "DICOM.Modality")) if item else None
    return Scan(volumes, modality, _frame_of(channels[0], volumes[0].grid))


def _frame_of(node: Node, grid: Grid) -> str | None:
    """Return the hash of a volume's DICOM frame of reference, while it lies where that frame puts it."""
    if kept := node.GetAttribute(_FRAME):
        frame, corners = json.loads(kept)
        return frame if np.allclose(np.sort(grid.corners, axis=0), corners, atol=0.02) else None
    first = _first_file(node)
    return frame_if_unmoved(Path(first), grid) if first else None


def name_for_files(node: Node) -> str:
    """Return a volume's name. Slicer calls a series "2: Pelvis" on every day, so that gets its date."""
    hierarchy = slicer.mrmlScene.GetSubjectHierarchyNode()
    item = hierarchy.GetItemByDataNode(node)
    date = hierarchy.GetItemAttribute(hierarchy.GetItemParent(item), "DICOM.StudyDate") if item else ""
    name = re.sub(r"^(\d+): ", r"\1 ", node.GetName())
    return f"{date} {name}" if date else name


def stamp_of(channels: Sequence[Node]) -> list[object]:
    """Return something that differs whenever `scan_of` would."""
    return [
        (grid_of(node).index_to_world.tobytes(), node.GetID(), node.GetImageData().GetMTime())
        for node in channels
    ]


def add_volume(volume: Volume, name: str) -> Node:
    array = volume.array.T
    if array.dtype.itemsize == 8:  # Slicer takes no 64-bit integers
        array = array.astype(np.float64)
    unique = slicer.mrmlScene.GetUniqueNameByString(name)
    return slicer.util.addVolumeFromArray(array, LPS_TO_RAS @ volume.index_to_world, unique)


def add_scan(scan: Scan, name: str) -> list[Node]:
    """Add a node for each channel. CT gets a soft-tissue window."""
    nodes = [add_volume(channel, name) for channel in scan.channels]
    if scan.frame:
        nodes[0].SetAttribute(_FRAME, json.dumps([scan.frame, np.sort(scan.grid.corners, axis=0).tolist()]))
    if scan.modality == "ct":
        nodes[0].GetDisplayNode().SetAutoWindowLevel(False)
        nodes[0].GetDisplayNode().SetWindowLevel(400, 40)
    return nodes


def add_dose(dose: Volume, name: str) -> Node:
    """Add it as a colour wash, which is clear below a tenth of the greatest dose."""
    node, greatest = add_volume(dose, name), float(dose.array.max())
    display = node.GetDisplayNode()
    display.SetAndObserveColorNodeID("vtkMRMLColorTableNodeIron")
    display.SetAutoWindowLevel(False)
    display.SetWindowLevelMinMax(0, greatest)
    display.SetThreshold(greatest / 10, 2 * greatest)
    display.SetApplyThreshold(True)
    return node


def from_database(node: Node) -> bool:
    """Return whether a volume came from Slicer's DICOM database, and is still in it."""
    return bool(_first_file(node))


def dicom_files(node: Node) -> list[str]:
    return [file for uid in _instance_uids(node) if (file := slicer.dicomDatabase.fileForInstance(uid))]


def _first_file(node: Node) -> str | None:
    uids = _instance_uids(node)
    return slicer.dicomDatabase.fileForInstance(uids[0]) if uids else None


def _instance_uids(node: Node) -> list[str]:
    return (
        (node.GetAttribute("DICOM.instanceUIDs") or "").split()
        if getattr(slicer, "dicomDatabase", None)
        else []
    )
