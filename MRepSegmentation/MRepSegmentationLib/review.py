"""A result in the scene, with its history.

The segmentation node leads: it refers to the images, to a model for each organ, and to a text node that
holds the result itself. So all of it is saved with the scene. Only the history is not.
"""

import json
from typing import Any

import numpy as np
import slicer

from mreps.base.arrays import Array
from mreps.base.errors import InputError
from mreps.imaging.marks import Landmarks
from mreps.imaging.surface import Surface
from mreps.imaging.volume import Grid, Volume
from mreps.io.standards import colours_of, style_of
from mreps_slicer.jobs.outcome import Outcome, same_voxels
from mreps_slicer.scene import markups, models, nodes, segments, views
from mreps_slicer.scene.nodes import BOUNDARY, FAILED, IMAGE, ORGAN, RESULT, Node
from mreps_slicer.scene.volumes import grid_of

DOUBT = models.Scale("doubt", "Doubt", 1.0)
_MODEL, _STATE, _LANDMARKS = "mreps.model", "mreps.state", "mreps.landmarks"  # references
_FACTS = "mreps.facts"  # attribute


class Review:
    def __init__(self, node: Node) -> None:
        self.node = node
        self.mended = True  # by the user; a result from a saved scene may have been
        self._history: list[Outcome] = []
        self._at = -1
        self._clean: dict[str, object] | None = None  # the segments' stamps when they last matched the result

    @classmethod
    def create(cls, channels: list[Node]) -> "Review":
        image = channels[0]
        node = segments.add_segmentation(image, f"{image.GetName()} organs", RESULT)
        display = node.GetDisplayNode()  # the models draw the boundary
        display.SetVisibility2DOutline(False)
        display.SetOpacity2DFill(0.2)
        display.SetVisibility3D(False)
        node.SetNodeReferenceID(_STATE, nodes.add_node("Text", f"{image.GetName()} m-reps").GetID())
        for channel in channels:
            node.AddNodeReferenceID(IMAGE, channel.GetID())
        review = cls(node)
        review.mended = False
        review.set_facts(corners=grid_of(image).corners.tolist(), segments={})
        return review

    @property
    def facts(self) -> dict[str, Any]:
        """The image's corners, the segment of each organ, the prior's file and the like."""
        return json.loads(self.node.GetAttribute(_FACTS) or "{}")

    def set_facts(self, **facts: Any) -> None:
        self.node.SetAttribute(_FACTS, json.dumps(self.facts | facts))

    @property
    def channels(self) -> list[Node]:
        return nodes.references(self.node, IMAGE)

    @property
    def landmarks(self) -> Landmarks | None:
        """Those that it started from."""
        node = self.node.GetNodeReference(_LANDMARKS)
        return markups.landmarks_of(node) if node else None

    def keep_landmarks(self, node: Node) -> None:
        self.node.SetNodeReferenceID(_LANDMARKS, node and node.GetID())

    @property
    def grid(self) -> Grid:
        return grid_of(self.node.GetNodeReference(IMAGE))

    def check_place(self) -> None:
        """Raise InputError unless the result is in the scene, and its image lies where it lay."""
        if not nodes.in_scene(self.node):
            raise InputError("This result is no longer in the scene. Segment the image again.")
        if not np.allclose(
            np.sort(self.grid.corners, axis=0), np.sort(self.facts["corners"], axis=0), atol=0.02
        ):
            raise InputError(
                "The image has been moved since it was segmented. Move it back, or segment again."
            )

    @property
    def models(self) -> dict[str, Node]:
        return {model.GetAttribute(ORGAN): model for model in nodes.references(self.node, _MODEL)}

    @property
    def opened(self) -> bool:
        """False for a result from a saved scene, until `open`."""
        return bool(self._history)

    @property
    def outcome(self) -> Outcome:
        return self._history[self._at]

    @property
    def saved_state(self) -> Array:
        text = self.node.GetNodeReference(_STATE)
        if text is None or not text.GetText():
            raise InputError("This result's m-reps were deleted, or not saved with the scene. Segment again.")
        return nodes.stored_bytes(text)

    def open(self, outcome: Outcome) -> None:
        """Take up the saved result. The segments stay as they are, since they may hold painting."""
        self._history, self._at = [outcome], 0

    def push(self, outcome: Outcome) -> None:
        self.check_place()
        self._history[self._at + 1 :] = [outcome]
        self.go(1)

    def can_go(self, by: int) -> bool:
        return 0 <= self._at + by < len(self._history)

    def go(self, by: int) -> None:
        """Move through the history, and write that result into the scene."""
        before = self.outcome.organs if self._at >= 0 and not self.painted else {}
        self._at += by
        outcome, grid, keys = self.outcome, self.grid, self._keys()
        with slicer.util.RenderBlocker():
            for organ in keys.keys() - outcome.organs.keys():
                self.node.GetSegmentation().RemoveSegment(keys.pop(organ))
            for organ, shown in outcome.organs.items():
                keys[organ] = keys.get(organ) or segments.add_segment(self.node, organ, outcome.organs)
                if organ not in before or not same_voxels(before[organ].mask, shown.mask):
                    segments.write_mask(self.node, keys[organ], shown.mask, grid)
            self.set_facts(segments=keys)
            failed = [keys[organ] for organ, shown in outcome.organs.items() if not shown.verdict.usable]
            self.node.SetAttribute(FAILED, json.dumps(failed))
            self.show_models()
        if text := self.node.GetNodeReference(_STATE):
            nodes.store_bytes(text, outcome.state)
        self.mark_clean()

    def show_models(self) -> None:
        """Give each organ of the result a model coloured by doubt, and the first a legend."""
        existing = self.models
        nodes.remove(*(model for organ, model in existing.items() if organ not in self.outcome.organs))
        for place, (organ, shown) in enumerate(self.outcome.organs.items()):
            model = existing.get(organ) or self._add_model(organ)
            models.set_surface(model, shown.surface, doubt=shown.doubt, flagged=shown.flagged)
            if organ not in existing or (place == 0 and existing.keys() != self.outcome.organs.keys()):
                models.colour_by(model, DOUBT, legend=place == 0)

    def try_on(self, organ: str, surface: Surface, doubt: Array) -> None:
        """Show a boundary that is not yet the result's."""
        if model := self.models.get(organ):
            models.set_surface(model, surface, doubt=doubt)

    def look_at(self) -> None:
        views.frame(np.concatenate([shown.surface.vertices for shown in self.outcome.organs.values()]))

    def set_visible(self, visible: bool) -> None:
        for node in (self.node, *self.models.values()):
            models.set_visible(node, visible)

    def close_if_untouched(self) -> bool:
        """Take it and its images out of the scene, unless it was worked on; return whether it went."""
        if untouched := self.untouched:
            channels = self.channels
            self.remove()
            nodes.remove(*channels)
        return untouched

    def remove(self) -> None:
        nodes.remove(*self.models.values(), self.node.GetNodeReference(_STATE), self.node)

    def stamps(self) -> dict[str, object]:
        return {organ: segments.stamp_of(self.node, key) for organ, key in self._keys().items()}

    @property
    def painted(self) -> bool:
        """Whether the segments may differ from the result."""
        return self.stamps() != self._clean

    @property
    def untouched(self) -> bool:
        """Whether nothing of the user's would be lost with this result."""
        own = len(self._keys()) == self.node.GetSegmentation().GetNumberOfSegments()
        return own and not self.mended and not self.painted

    def mark_clean(self) -> None:
        self._clean = self.stamps()

    def masks(self) -> dict[str, Volume]:
        """Return the organs' segments as they are now, but for those deleted or emptied."""
        masks = {organ: segments.mask_of(self.node, key, self.grid) for organ, key in self._keys().items()}
        return {organ: mask for organ, mask in masks.items() if mask is not None}

    def _keys(self) -> dict[str, str]:
        present = segments.segment_names(self.node)
        return {organ: key for organ, key in self.facts["segments"].items() if key in present}

    def _add_model(self, organ: str) -> Node:
        model = models.add_model(style_of(organ).title, BOUNDARY, colours_of(self.outcome.organs)[organ])
        model.SetAttribute(ORGAN, organ)
        self.node.AddNodeReferenceID(_MODEL, model.GetID())
        return model
