"""Training cases in the scene. The labels' node is marked as one, and refers to the case's other nodes."""

import json
from collections.abc import Sequence

import slicer

from mreps.base.errors import InputError
from mreps.base.words import listed
from mreps.workflows.inputs.cases import CaseInputs
from mreps_slicer.scene import markups, nodes, segments, volumes
from mreps_slicer.scene.nodes import Node

_IMAGES, _LANDMARKS = "mreps.case.image", "mreps.case.landmarks"  # references


def add_case(labels: Node, images: Sequence[Node], landmarks: Node = None) -> None:
    remove_case(labels)
    for image in images:
        labels.AddNodeReferenceID(_IMAGES, image.GetID())
    labels.SetNodeReferenceID(_LANDMARKS, landmarks and landmarks.GetID())


def add_all() -> None:
    """Add each segmentation that knows its image, unless that image has a case already."""
    for node in reversed(slicer.util.getNodesByClass("vtkMRMLSegmentationNode")):
        image = segments.image_of(node)
        taken = [case.GetNodeReference(_IMAGES) for case in cases().values()]
        if image is not None and image not in taken:
            add_case(node, [image])


def remove_case(labels: Node) -> None:
    labels.RemoveNodeReferenceIDs(_IMAGES)


def cases() -> dict[str, Node]:
    """Return each case's labels, by the name of its image."""
    found: dict[str, Node] = {}
    for node in slicer.mrmlScene.GetNodes():
        if image := node.GetNodeReference(_IMAGES):
            name = image.GetName()
            found[f"{name} ({len(found) + 1})" if name in found else name] = node
    return found


def label_names(labels: Node) -> list[str]:
    return list(segments.segment_names(labels).values()) if labels.IsA("vtkMRMLSegmentationNode") else []


def read_case(name: str, labels: Node, reviewed: bool) -> CaseInputs:
    if not nodes.in_scene(labels):
        raise InputError("A case was removed from the scene meanwhile. Press Fit again.")
    if labels.GetAttribute(nodes.ROLE) == nodes.RESULT and not reviewed:
        raise InputError(
            f'"{labels.GetName()}" is a result of mreps, and a prior would learn its mistakes. '
            "Check and mend it, then pass --reviewed."
        )
    names = segments.segment_names(labels) if labels.GetAttribute(nodes.FAILED) else {}
    if failed := [
        names[key] for key in json.loads(labels.GetAttribute(nodes.FAILED) or "[]") if key in names
    ]:
        raise InputError(
            f'mreps called the {listed(failed)} of "{labels.GetName()}" failed. '
            "Mend or confirm it in M-rep Segmentation, or delete that segment."
        )
    scan, points = volumes.scan_of(nodes.references(labels, _IMAGES)), labels.GetNodeReference(_LANDMARKS)
    landmarks = markups.landmarks_of(points) if points else None
    if labels.IsA("vtkMRMLSegmentationNode"):
        return CaseInputs(name, scan, segments.masks_of(labels, scan.grid), landmarks=landmarks)
    return CaseInputs(name, scan, volumes.volume_of(labels), landmarks=landmarks)
