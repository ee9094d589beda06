"""Segmenting a scan on which a prior has been placed: the starts, the passes, and the verdicts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mreps.alignment.frame import Placement
from mreps.appearance.evidence import Estimate
from mreps.appearance.matches import Pass
from mreps.appearance.view import Source
from mreps.base.arrays import Array
from mreps.base.errors import InputError
from mreps.base.progress import Progress, silent
from mreps.fitting.drawing import Drawing
from mreps.fitting.landmarks import Pins
from mreps.imaging.depths import moments
from mreps.imaging.marks import Contour, Landmarks
from mreps.imaging.transforms import affine
from mreps.imaging.volume import Scan
from mreps.medial.mrep import MRep
from mreps.segmentation.blending import with_sections
from mreps.segmentation.checks import place_in_words
from mreps.segmentation.drawn import ELSEWHERE, share_inside, shift_to, without_dabs
from mreps.segmentation.ends import FlatEnds, Plane
from mreps.segmentation.finishing import Finished, Setting
from mreps.segmentation.judging import judged
from mreps.segmentation.options import STAGES, Options
from mreps.segmentation.prior import Prior
from mreps.segmentation.result import OrganResult, Result
from mreps.segmentation.separation import separated
from mreps.segmentation.stages import Course, Guidance, after_pass, started, voxel_stage
from mreps.uncertainty.verdict import Alarm

Contours = Mapping[str, Sequence[Contour]]
LEAST_SEEN = 0.1  # of an organ's boundary
MENDED = 0.25  # of the tolerance: the likely error beside an edit


@dataclass(frozen=True, eq=False)
class Placed:
    prior: Prior
    placement: Placement
    options: Options
    landmarks: Landmarks | None
    setting: Setting

    @classmethod
    def of(
        cls,
        scan: Scan,
        prior: Prior,
        placement: Placement,
        options: Options,
        landmarks: Landmarks | None = None,
    ) -> "Placed":
        source = prior.appearance.source(scan.transformed(np.linalg.inv(placement.prior_to_scan)))
        if not placement.same_patient and options.match == "auto" and prior.appearance.templates:
            options = replace(options, match="learned")  # another patient's template says nothing
        setting = Setting(
            source,
            placement.prior_to_scan,
            scan.grid,
            prior.appearance.spacing_mm,
            options.tolerance_mm,
            options.until == "voxel",
        )
        return cls(prior, placement, options, landmarks, setting)

    @property
    def source(self) -> Source:
        return self.setting.source

    @cached_property
    def scan_to_prior(self) -> Array:
        return np.linalg.inv(self.placement.prior_to_scan)

    @cached_property
    def means(self) -> dict[str, MRep]:
        """Each organ's mean shape, where the alignment expects it."""
        shifts = self.placement.shifts
        return {
            name: organ.shape.mean.transformed(affine(shift=shifts.get(name)))
            for name, organ in self.prior.organs.items()
        }

    @cached_property
    def passes(self) -> list[Pass]:
        spreads = {name: organ.spread_mm for name, organ in self.prior.organs.items()}
        return self.prior.appearance.passes(self.options.match, spreads)

    def segmented(
        self,
        names: Sequence[str],
        contours: Contours,
        starts: Mapping[str, MRep],
        progress: Progress = silent,
    ) -> Result:
        return self.result(self.finished(names, contours, starts, progress))

    def finished(
        self,
        names: Sequence[str],
        contours: Contours,
        starts: Mapping[str, MRep],
        progress: Progress = silent,
    ) -> dict[str, Finished]:
        """Segment the named organs, with the prior's others as their context. All is in the scan's world."""
        contours, notes = self._meant(contours)
        guidance = {name: self._guidance(name, contours.get(name, ())) for name in self.prior.organs}
        courses = {}
        for name, known in self.prior.organs.items():
            mean, marks = (
                self.means[name],
                [one.transformed(self.scan_to_prior) for one in contours.get(name, ())],
            )
            guess = mean.transformed(affine(shift=shift_to(mean, marks))) if marks else mean
            start = (
                starts[name].transformed(self.scan_to_prior)
                if name in starts
                else started(known, guidance[name], guess)
            )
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
        found = {}
        for name in names:
            drawn = tuple(contours.get(name, ()))
            how = "contours" if drawn else "landmarks" if guidance[name].anchors else self.prior.frame.method
            done = self._finished(name, courses[name], guidance[name], drawn, self.options.ends.get(name, ()))
            organ = replace(
                done.organ,
                start="given" if name in starts else how,
                contours=drawn,
                notes=notes.get(name, ()),
            )
            found[name] = replace(done, organ=organ)
        progress(1, "Done")
        return found

    def continued(self, result: Result, progress: Progress) -> Result:
        """Run the stage `options.until` alone, from a result."""
        courses, guidance = {}, {}
        for name, organ in result.organs.items():
            stages = {key: model.transformed(self.scan_to_prior) for key, model in organ.stages.items()}
            estimate = Estimate(
                organ.model.transformed(self.scan_to_prior), organ.depth.transformed(self.scan_to_prior)
            )
            courses[name], guidance[name] = Course(estimate, stages), self._guidance(name, organ.marks)
        stage = self.options.until
        passes = (
            self.passes[-1:] if stage == "voxel" else [step for step in self.passes if step.stage == stage]
        )
        courses, found = self._run(passes, courses, guidance, list(courses), progress), {}
        for name, before in result.organs.items():
            ends = [plane for plane in before.planes if plane.flat_end]
            done = self._finished(name, courses[name], guidance[name], before.contours, ends)
            organ = replace(done.organ, start=before.start, contours=before.contours, edits=before.edits)
            found[name] = replace(done, organ=_as_reviewed(organ, before))
        return replace(self.result(found), notes=result.notes)

    def result(self, found: Mapping[str, Finished]) -> Result:
        """Return the organs with their verdicts, drawn apart."""
        organs = judged(found, self.prior, self.placement, self.source.shading_hu)
        prior, placement = self.prior, self.placement
        return separated(
            Result(
                organs,
                placement.prior_to_scan,
                prior.digest,
                placement.notes,
                prior.overlapping,
                self.options.match,
                self.landmarks,
            )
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
            courses = after_pass(step, self.source, self.prior.organs, courses, guidance, asked, last=last)
        return courses

    def _finished(
        self,
        name: str,
        course: Course,
        guidance: Guidance,
        drawn: Sequence[Contour],
        ends: Sequence[Plane] | tuple[float, float],
    ) -> Finished:
        organ, until = self.prior.organs[name], self.options.until
        if until == "voxel":
            course = with_sections(
                course, self.source, [one.transformed(self.scan_to_prior) for one in drawn]
            )
        last = voxel_stage(course, self.source, guidance, until, self.setting.spacing_mm)
        ended = self.setting.ended(last, organ.flat_ends if until == "voxel" else FlatEnds(), ends, drawn)
        done = self.setting.finished(course, last, organ.doubt, guidance.drawing, *ended)
        if until == "start" or course.evidence:
            return done
        verdict = replace(done.organ.verdict, alarm=Alarm("failed", "the image shows nothing like it here"))
        return replace(done, organ=replace(done.organ, verdict=verdict))

    def _guidance(self, name: str, contours: Sequence[Contour]) -> Guidance:
        organ, marks = self.prior.organs[name], [one.transformed(self.scan_to_prior) for one in contours]
        field_of_view = self.setting.grid.transformed(self.scan_to_prior)
        drawing = Drawing.of(marks, self.setting.spacing_mm, field_of_view) if marks else None
        pins = self.landmarks and Pins.named(
            self.landmarks.transformed(self.scan_to_prior), organ.ties, organ.shape.mean
        )
        return Guidance(
            drawing if drawing and len(drawing.points) else None, (pins,) if pins and pins.names else ()
        )

    def _meant(self, contours: Contours) -> tuple[Contours, dict[str, tuple[str, ...]]]:
        """Return the contours less stray dabs, with notes; refuse those that are surely of something else."""
        if not contours:
            return {}, {}
        estimates = {name: Estimate(mean) for name, mean in self.means.items()}
        coarse = (
            self.prior.appearance.first_evaluation(self.source, estimates, list(estimates))
            if self.placement.sure
            else {}
        )
        meant, notes = {}, {}
        for name, drawn in contours.items():
            seen = coarse[name].depth.transformed(self.placement.prior_to_scan) if name in coarse else None
            if seen is not None and share_inside(drawn, seen) < ELSEWHERE:
                self._require_possible(name, drawn)
                seen = None
            meant[name], dabs = without_dabs(drawn, seen)
            notes[name] = tuple(f"A stray contour at {place_in_words(at)} was left out." for at in dabs)
        return meant, notes

    def _require_possible(self, name: str, drawn: Sequence[Contour]) -> None:
        """Refuse contours that miss an organ which the image alone shows well."""
        alone = replace(self, options=Options(tolerance_mm=self.options.tolerance_mm, match="learned"))
        organ = alone.segmented([name], {}, {}).organs[name]
        if organ.verdict.grade == "good" and share_inside(drawn, organ.depth) < ELSEWHERE:
            centre = np.concatenate([contour.points for contour in drawn]).mean(axis=0)
            raise InputError(
                f"The contours of the {name} lie at {place_in_words(centre)}, and the image clearly shows it "
                f"at {place_in_words(moments(organ.depth)[0])}. Check the organ and the side; to follow "
                "the contours anyway, segment without the prior."
            )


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
