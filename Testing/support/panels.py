"""For the panel tests. Importing this skips a test file, with the reason, where the host cannot run."""

import os
import re
import sys
from ctypes.util import find_library
from pathlib import Path

import numpy as np
import pytest

try:
    if sys.platform != "linux" or not find_library("OSMesa"):
        raise ImportError("it needs Linux, with libosmesa6")
    import slicerhost.application  # noqa: F401
except ImportError as error:
    if os.environ.get("MREPS_REQUIRE_PANELS"):
        raise
    pytest.skip(
        f"The Slicer test host (slicer-core and PySide6) cannot run here: {error}", allow_module_level=True
    )

import slicer
import vtk
from slicerhost import errors
from support import panel_jobs

from mreps.imaging.measures import compare_masks
from mreps.imaging.transforms import affine

__all__ = ["errors", "slicer"]

ROOT = Path(__file__).parents[2]
SEGMENTATION = ROOT / "MRepSegmentation/MRepSegmentation.py"
TRAINING = ROOT / "MRepTraining/MRepTraining.py"


def ras(lps):
    """Written out, so that the tests do not share the panels' conversion."""
    return np.asarray(lps) * [-1, -1, 1]


def settle(user, panel):
    """Wait until a panel has nothing left to do."""
    for _ in range(2):
        slicer.app.processEvents()
        user.wait_until(lambda: panel.logic.runner.idle)


def press(user, panel, button):
    user.click(button)
    settle(user, panel)


def cells(table):
    columns = range(table.columnCount)
    return [[table.item(row, column).text() for column in columns] for row in range(table.rowCount)]


def train_briefly(panel):
    runner = panel.logic.runner
    runner.submit(runner.call(panel_jobs.train_briefly)).wait()


def add_image(volume, name="CT", kind="vtkMRMLScalarVolumeNode"):
    return slicer.util.addVolumeFromArray(
        volume.array.T, np.diag([-1, -1, 1, 1]) @ volume.index_to_world, name, kind
    )


def add_series(volume, name="2: Pelvis", date="", error_mm=0.004):
    """Add an image as Slicer's DICOM reader does: a slice over 0.001 mm off gets it a grid transform."""
    node, hierarchy = add_image(volume), slicer.mrmlScene.GetSubjectHierarchyNode()
    node.SetName(name)
    study = hierarchy.CreateStudyItem(hierarchy.GetSceneItemID(), "Study")
    hierarchy.SetItemAttribute(study, "DICOM.StudyDate", date)
    hierarchy.CreateItem(study, node)
    corners, field = vtk.vtkImageData(), slicer.vtkOrientedGridTransform()
    corners.SetDimensions(2, 2, volume.grid.shape[2])
    corners.SetOrigin(node.GetOrigin())
    corners.SetSpacing(volume.grid.spacing * [*volume.grid.shape[:2], 1])
    corners.AllocateScalars(vtk.VTK_DOUBLE, 3)
    field.SetDisplacementGridData(corners)
    parent = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLGridTransformNode", f"{name} acquisition transform")
    parent.SetAndObserveTransformToParent(field)
    displacements = slicer.util.arrayFromGridTransform(parent)
    displacements[:] = 0
    displacements[3, ..., 2] = error_mm
    node.SetAndObserveTransformNodeID(parent.GetID())
    return node


def add_segmentation(image, masks, name="Drawn"):
    """Add masks on the image's grid as segments, by Slicer's own means."""
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentationNode", name)
    node.CreateDefaultDisplayNodes()
    node.SetReferenceImageGeometryParameterFromVolumeNode(image)
    for organ, array in masks.items():
        key = node.GetSegmentation().AddEmptySegment("", organ)
        slicer.util.updateSegmentBinaryLabelmapFromArray(array.T.astype(np.uint8), node, key, image)
    return node


def segment_array(node, name, image):
    """Return a segment on the image's grid, indexed [i, j, k], by Slicer's own means."""
    key = node.GetSegmentation().GetSegmentIdBySegmentName(name)
    return slicer.util.arrayFromSegmentBinaryLabelmap(node, key, image).T > 0


def dice(panel, organ, truth):
    found = segment_array(panel.state.review.node, organ.capitalize(), panel.state.image)
    return compare_masks(truth.with_array(found), truth).dice


def put_under(node, matrix=None, shift=(0, 0, 0)):
    """Give a node a linear parent transform, in RAS."""
    parent = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLLinearTransformNode")
    slicer.util.updateTransformMatrixFromArray(
        parent, affine(shift=np.array(shift)) if matrix is None else matrix
    )
    node.SetAndObserveTransformNodeID(parent.GetID())
    return parent


def jump(lps):
    slicer.modules.markups.logic().JumpSlicesToLocation(*ras(lps), True)


def outline(mask, share, count=12):
    """Return points round an axial section of a convex mask, this share of the way up it."""
    points = mask.grid.world(np.argwhere(mask.array))
    middle = np.append(
        points.mean(axis=0)[:2], np.quantile(np.unique(points[:, 2].round(2)), share, method="nearest")
    )
    angles = np.linspace(0, 2 * np.pi, count, endpoint=False)
    rays = np.column_stack([np.cos(angles), np.sin(angles), 0 * angles])
    middle[:2] = points[np.abs(points[:, 2] - middle[2]) < 1.5].mean(axis=0)[:2]
    steps = np.arange(0, 80, 0.25)
    reach = (mask.sample(middle + steps[:, None, None] * rays) < 0.5).argmax(axis=0)
    return middle + steps[reach, None] * rays


def draw(user, panel, points):
    """Go to the points' axial slice, click each, and end with a right click."""
    jump(points.mean(axis=0))
    for point in points:
        user.click_slice("Red", ras(point))
    user.click_slice("Red", ras(points.mean(axis=0)), "Right")
    settle(user, panel)


def reopen_scene(folder):
    bundle = str(folder / "scene.mrb")
    assert slicer.mrmlScene.WriteToMRB(bundle)
    slicer.mrmlScene.Clear()
    assert slicer.mrmlScene.ReadFromMRB(bundle)


def node_names():
    """The names of the scene's data, without those of Slicer's own views."""
    nodes = [node for node in slicer.mrmlScene.GetNodes() if node.IsA("vtkMRMLDisplayableNode")]
    own = ("Red ", "Green ", "Yellow ", "Camera")
    return sorted(node.GetName() for node in nodes if not node.GetName().startswith(own))


def run_tutorial_script(page):
    """Run the Python example of a page of the docs, in the working directory."""
    exec(re.search(r"```py\n(.*?)```", (ROOT / "docs" / page).read_text(encoding="utf-8"), re.DOTALL)[1], {})
