"""What the slice and 3D views look at."""

import numpy as np
import slicer

from mreps.base.arrays import Array
from mreps.imaging.transforms import apply
from mreps_slicer.scene.nodes import LPS_TO_RAS, Node, add_node, remove, with_role

_POINTER = "pointer"


def show_image(image: Node) -> None:
    """Put an image behind the slice views. They keep their zoom if they show it already."""
    layers = slicer.util.getNodesByClass("vtkMRMLSliceCompositeNode")
    if any(layer.GetBackgroundVolumeID() != image.GetID() for layer in layers):
        slicer.util.setSliceViewerLayers(background=image, fit=True)


def lay_over(volume: Node | None) -> None:
    """Show a volume half transparent over the image, or none."""
    slicer.util.setSliceViewerLayers(foreground=volume, foregroundOpacity=0.45)


def centre_slices(point: Array) -> None:
    slicer.modules.markups.logic().JumpSlicesToLocation(*apply(LPS_TO_RAS, point).tolist(), True)


def frame(points: Array) -> None:
    """Centre every view on some points, and zoom so that they fill about half of it."""
    low, high = points.min(axis=0), points.max(axis=0)
    centre, span = (low + high) / 2, 1.8 * float((high - low).max())
    centre_slices(centre)
    for view in slicer.util.getNodesByClass("vtkMRMLSliceNode"):
        width, height, depth = view.GetFieldOfView()
        zoom = span / min(width, height)
        view.SetFieldOfView(width * zoom, height * zoom, depth)
    for node in slicer.util.getNodesByClass("vtkMRMLCameraNode"):
        camera, target = node.GetCamera(), apply(LPS_TO_RAS, centre)
        distance = span / 2 / np.tan(np.radians(camera.GetViewAngle() / 2))
        position = target - distance * np.array(camera.GetDirectionOfProjection())
        camera.SetFocalPoint(*target)
        camera.SetPosition(*position)
        camera.SetParallelScale(span / 2)
        node.ResetClippingRange()


def point_at(point: Array | None) -> None:
    """Put a small cross on a place in the views, or on none."""
    remove(*with_role(_POINTER))
    if point is None:
        return
    node = add_node("MarkupsFiducial", "Patch", _POINTER, scratch=True)
    node.AddControlPoint(apply(LPS_TO_RAS, point).tolist())
    node.SetLocked(True)
    display = node.GetDisplayNode()
    display.SetGlyphType(display.Cross2D)
    display.SetGlyphScale(6)
    display.SetSelectedColor(1, 1, 1)
    display.SetPointLabelsVisibility(False)
