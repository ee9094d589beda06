"""Segments to and from masks."""

from collections.abc import Iterable

import numpy as np
import slicer
from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
from vtkmodules.vtkCommonMath import vtkMatrix4x4

from mreps.base.errors import InputError
from mreps.imaging.masks import occupied_box
from mreps.imaging.transforms import affine
from mreps.imaging.volume import Grid, Volume
from mreps.io.standards import colours_of, style_of
from mreps_slicer.scene.nodes import Node, add_node, to_lps

_MARGIN = 4  # empty voxels kept round a segment, so that it does not seem to run off its image


def add_segmentation(image: Node, name: str, role: str = "") -> Node:
    node = add_node("Segmentation", name, role)
    node.SetReferenceImageGeometryParameterFromVolumeNode(image)
    return node


def image_of(segmentation: Node) -> Node:
    """Return the image on which a segmentation was drawn, if it knows it."""
    return segmentation.GetNodeReference(
        slicer.vtkMRMLSegmentationNode.GetReferenceImageGeometryReferenceRole()
    )


def open_editor(segmentation: Node, image: Node) -> None:
    slicer.util.selectModule("SegmentEditor")
    editor = slicer.util.getModuleWidget("SegmentEditor").editor
    editor.setSegmentationNode(segmentation)
    editor.setSourceVolumeNode(image)


def add_segment(node: Node, organ: str, among: Iterable[str]) -> str:
    """Add an empty segment with the organ's standard name and terminology; return its ID.

    Its colour can be told from those of the organs that it is `among`.
    """
    style = style_of(organ)
    key = node.GetSegmentation().AddEmptySegment("", style.title, colours_of(among)[organ])
    node.GetSegmentation().GetSegment(key).SetTerminology(style.terminology)
    return key


def segment_names(node: Node) -> dict[str, str]:
    """Return the segments' names by ID."""
    segmentation = node.GetSegmentation()
    return {key: segmentation.GetSegment(key).GetName() for key in segmentation.GetSegmentIDs()}


def label_values(node: Node) -> dict[str, int]:
    """Return the segments' label values by name."""
    segmentation = node.GetSegmentation()
    return {name: segmentation.GetSegment(key).GetLabelValue() for key, name in segment_names(node).items()}


def masks_of(node: Node, image_grid: Grid) -> dict[str, Volume]:
    """Return the segments that are not empty, by name."""
    names = segment_names(node)
    masks = [(name, mask_of(node, key, image_grid)) for key, name in names.items()]
    drawn = [(name, mask) for name, mask in masks if mask is not None]
    if len(dict(drawn)) < len(drawn):
        raise InputError(f'Two segments of "{node.GetName()}" share a name. Rename one in Segment Editor.')
    return dict(drawn)


def mask_of(node: Node, key: str, image_grid: Grid) -> Volume | None:
    """Return a segment, on its own voxels, with a margin that stops at the image's edge. None if empty."""
    labelmap = slicer.vtkOrientedImageData()
    if not node.CreateBinaryLabelmapRepresentation() or not node.GetBinaryLabelmapRepresentation(
        key, labelmap
    ):
        return None
    if labelmap.IsEmpty() or labelmap.GetPointData().GetScalars() is None:
        return None
    voxels = vtk_to_numpy(labelmap.GetPointData().GetScalars()).reshape(labelmap.GetDimensions(), order="F")
    box = occupied_box(voxels)
    if not voxels[box].size:
        return None
    to_own = vtkMatrix4x4()
    labelmap.GetImageToWorldMatrix(to_own)
    first = np.array(labelmap.GetExtent()[::2]) + [part.start for part in box] - _MARGIN
    matrix = to_lps(node) @ slicer.util.arrayFromVTKMatrix(to_own) @ affine(shift=first)
    mask = Volume(np.pad(voxels[box] != 0, _MARGIN), matrix)
    outer_centres = image_grid.world(
        np.clip(image_grid.index(image_grid.corners), 0, np.array(image_grid.shape) - 1)
    )
    seen = mask.cropped(mask.grid.box(outer_centres))
    return seen if seen.array.any() else mask


def write_mask(node: Node, key: str, mask: Volume, image_grid: Grid) -> None:
    """Replace a segment with a mask that is a part of the image's grid."""
    first = np.rint(image_grid.index(mask.index_to_world[:3, 3])).astype(int)
    labelmap = slicer.vtkOrientedImageData()
    labelmap.SetExtent(np.column_stack([first, first + mask.array.shape - 1]).ravel().tolist())
    to_own = np.linalg.inv(to_lps(node)) @ image_grid.index_to_world
    labelmap.SetImageToWorldMatrix(slicer.util.vtkMatrixFromArray(to_own))
    labelmap.GetPointData().SetScalars(numpy_to_vtk(mask.array.ravel(order="F").astype(np.uint8), deep=True))
    logic = slicer.vtkSlicerSegmentationsModuleLogic
    logic.SetBinaryLabelmapToSegment(labelmap, node, key, logic.MODE_REPLACE)


def stamp_of(node: Node, key: str) -> object:
    """Return something that differs whenever the segment may have been painted on or moved."""
    labelmap, parent = node.GetBinaryLabelmapInternalRepresentation(key), node.GetParentTransformNode()
    return labelmap and labelmap.GetMTime(), parent and (parent.GetID(), parent.GetTransformToWorldMTime())
