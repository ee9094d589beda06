"""What to segment and how to start, as nodes; and the same as the worker takes it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from mreps.base.choices import USUAL_TOLERANCE_MM, MatchChoice
from mreps.base.errors import InputError
from mreps_slicer.jobs.segmenting import Settings, Start
from mreps_slicer.logic import full_path
from mreps_slicer.scene.markups import contour_of, landmarks_of, markup_of
from mreps_slicer.scene.nodes import Node
from mreps_slicer.scene.segments import label_values, masks_of
from mreps_slicer.scene.volumes import grid_of


@dataclass(frozen=True)
class Choices:
    image: Node
    prior: str | Path | None = None
    contours: Mapping[str, Sequence[Node]] = field(default_factory=dict)  # closed curves, by organ
    painted: Node = None  # a segmentation with a few slices of each organ
    landmarks: Node = None  # a point list
    ends: Mapping[str, Node] = field(default_factory=dict)  # for a tube, a line between its flat ends
    channels: Sequence[Node] = ()  # the images after the first
    organs: Sequence[str] = ()  # of the prior; none means all
    match: MatchChoice = "auto"
    tolerance_mm: float = USUAL_TOLERANCE_MM
    other_patient: bool = False
    labels: Node = None  # a segmentation of whole organs from any source, to check or to mend
    registration: str | Path | None = None  # a DICOM REG file, or a folder of them

    @property
    def images(self) -> list[Node]:
        return [self.image, *self.channels]

    def start(self) -> Start:
        painted = masks_of(self.painted, grid_of(self.image)) if self.painted else {}
        if self.painted and not painted:
            raise InputError(
                f'Nothing is painted in "{self.painted.GetName()}". Paint three slices of an organ.'
            )
        labels = masks_of(self.labels, grid_of(self.image)) if self.labels else {}
        if self.labels and not labels:
            raise InputError(f'"{self.labels.GetName()}" is empty: nothing in it is labelled.')
        return Start(
            contours={organ: tuple(map(contour_of, curves)) for organ, curves in self.contours.items()},
            painted=painted,
            landmarks=landmarks_of(self.landmarks) if self.landmarks else None,
            ends={organ: _levels(line) for organ, line in self.ends.items()},
            labels=labels,
            values=label_values(self.labels) if labels else {},
        )

    def settings(self) -> Settings:
        return Settings(
            tuple(self.organs),
            self.match,
            float(self.tolerance_mm),
            self.other_patient,
            full_path(self.registration) or None,
        )


def _levels(line: Node) -> tuple[float, float]:
    levels = sorted(markup_of(line).points[:, 2].tolist())
    if len(levels) != 2:
        raise InputError(f'"{line.GetName()}" needs two points, one at each end of the tube. Place it again.')
    return levels[0], levels[1]
