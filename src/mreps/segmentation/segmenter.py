"""Taking organs' priors through the passes and the voxel stage, in one scan."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mreps.appearance.evidence import Estimate
from mreps.appearance.matches import Pass
from mreps.appearance.view import Source
from mreps.base.arrays import Array
from mreps.base.errors import InputError
from mreps.base.progress import Progress
from mreps.fitting.drawing import Drawing
from mreps.fitting.landmarks import Pins
from mreps.imaging.marks import Contour, Landmarks
from mreps.medial.mrep import MRep
from mreps.segmentation.blending import with_sections
from mreps.segmentation.ends import FlatEnds, Plane
from mreps.segmentation.finishing import Finished, Setting
from mreps.segmentation.options import STAGES, Options
from mreps.segmentation.prior import OrganPrior
from mreps.segmentation.result import OrganResult, Result
from mreps.segmentation.stages import Course, Guidance, after_pass, voxel_stage
from mreps.uncertainty.verdict import Alarm

Contours = Mapping[str, Sequence[Contour]]
LEAST_SEEN = 0.1  # of an organ's boundary
MENDED = 0.25  # of the tolerance: the likely error beside an edit


@dataclass(frozen=True, eq=False)
class Segmenter:
    organs: Mapping[str, OrganPrior]
    passes: Sequence[Pass]
    options: Options
    landmarks: Landmarks | None
    setting: Setting
    trained: bool  # or else the passes are the drawn sections' own, which then need no further say

    @property
    def source(self) -> Source:
        return self.setting.source

    @cached_property
    def scan_to_prior(self) -> Array:
        return np.linalg.inv(self.setting.prior_to_scan)

    def found(
        self, names: Sequence[str], starts: Mapping[str, MRep], contours: Contours, progress: Progress
    ) -> dict[str, Finished]:
        """Segment the named organs, with the others as their context. `starts` are in the prior's frame."""
        guidance = {name: self.guidance(name, contours.get(name, ())) for name in starts}
        courses = {}
        for name, start in starts.items():
            if self.source.shows(start.tips).mean() >= LEAST_SEEN:
                courses[name] = Course.starting(start)
            elif name in names:
                raise InputError(
                    f"The {name} lies outside this image's field of view. Use a scan that shows it."
                )
        wanted = STAGES[: STAGES.index(self.options.until) + 1]
        courses = self._run(
            [step for step in self.passes if step.stage in wanted], courses, guidance, names, progress
        )
        found = {
            name: self._finished(
                name, courses[name], guidance[name], contours.get(name, ()), self.options.ends.get(name, ())
            )
            for name in names
        }
        progress(1, "Done")
        return found

    def resumed(self, result: Result, progress: Progress) -> dict[str, Finished]:
        """Run the stage `options.until` alone, from a result."""
        courses, guidance = {}, {}
        for name, organ in result.organs.items():
            stages = {key: model.transformed(self.scan_to_prior) for key, model in organ.stages.items()}
            estimate = Estimate(
                organ.model.transformed(self.scan_to_prior), organ.depth.transformed(self.scan_to_prior)
            )
            courses[name], guidance[name] = Course(estimate, stages), self.guidance(name, organ.marks)
        stage = self.options.until
        passes = (
            self.passes[-1:] if stage == "voxel" else [step for step in self.passes if step.stage == stage]
        )
        courses, found = self._run(passes, courses, guidance, list(courses), progress), {}
        for name, before in result.organs.items():
            ends = [plane for plane in before.planes if plane.flat_end]
            done = self._finished(name, courses[name], guidance[name], before.contours, ends)
            organ = replace(done.organ, start=before.start, edits=before.edits)
            found[name] = replace(done, organ=_as_reviewed(organ, before))
        return found

    def guidance(self, name: str, contours: Sequence[Contour]) -> Guidance:
        organ, marks = self.organs[name], [one.transformed(self.scan_to_prior) for one in contours]
        field_of_view = self.setting.grid.transformed(self.scan_to_prior)
        drawing = Drawing.of(marks, self.setting.spacing_mm, field_of_view) if marks else None
        pins = self.landmarks and Pins.named(
            self.landmarks.transformed(self.scan_to_prior), organ.ties, organ.shape.mean
        )
        return Guidance(
            drawing if drawing and len(drawing.points) else None, (pins,) if pins and pins.names else ()
        )

    def _run(
        self,
        passes: Sequence[Pass],
        courses: dict[str, Course],
        guidance: Mapping[str, Guidance],
        names: Sequence[str],
        progress: Progress,
    ) -> dict[str, Course]:
        for done, step in enumerate(passes):
            progress(done / (len(passes) + 1), f"Segmenting: the {step.stage} stage")
            last = step is passes[-1]
            asked = names if last else list(courses)
            courses = after_pass(step, self.source, self.organs, courses, guidance, asked, last=last)
        return courses

    def _finished(
        self,
        name: str,
        course: Course,
        guidance: Guidance,
        drawn: Sequence[Contour],
        ends: Sequence[Plane] | tuple[float, float],
    ) -> Finished:
        organ, until = self.organs[name], self.options.until
        if until == "voxel" and self.trained:
            course = with_sections(
                course, self.source, [one.transformed(self.scan_to_prior) for one in drawn]
            )
        last = voxel_stage(course, self.source, guidance, until, self.setting.spacing_mm)
        ended = self.setting.ended(last, organ.flat_ends if until == "voxel" else FlatEnds(), ends, drawn)
        done = self.setting.finished(course, last, organ.doubt, guidance.drawing, *ended)
        done = replace(done, organ=replace(done.organ, start="contours", contours=tuple(drawn)))
        if until == "start" or course.evidence:
            return done
        verdict = replace(done.organ.verdict, alarm=Alarm("failed", "the image shows nothing like it here"))
        return replace(done, organ=replace(done.organ, verdict=verdict))


def _as_reviewed(organ: OrganResult, earlier: OrganResult) -> OrganResult:
    """Return the organ with doubt cleared again where the user had cleared it, unless it has moved there."""
    if not earlier.edits:
        return organ
    heights, feet = earlier.surface.heights(organ.surface.vertices)
    error_mm = MENDED * earlier.tolerance_mm
    cleared = (earlier.risk.median_mm[feet] <= 1.001 * error_mm) & (
        np.abs(heights) < earlier.tolerance_mm / 2
    )
    return replace(organ, risk=organ.risk.settled(cleared, error_mm))
