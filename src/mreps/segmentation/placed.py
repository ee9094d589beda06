"""Segmenting a scan on which a prior has been placed: the starts and the verdicts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mreps.alignment.frame import Placement
from mreps.appearance.evidence import Estimate
from mreps.base.errors import InputError
from mreps.base.progress import Progress, silent
from mreps.imaging.depths import moments
from mreps.imaging.marks import Contour, Landmarks
from mreps.imaging.transforms import affine
from mreps.imaging.volume import Scan
from mreps.medial.mrep import MRep
from mreps.segmentation.checks import place_in_words
from mreps.segmentation.drawn import ELSEWHERE, dab_notes, share_inside, shift_to, without_dabs
from mreps.segmentation.finishing import Finished, Setting
from mreps.segmentation.judging import judged
from mreps.segmentation.options import Options
from mreps.segmentation.prior import Prior
from mreps.segmentation.result import Result
from mreps.segmentation.segmenter import Contours, Segmenter
from mreps.segmentation.separation import separated
from mreps.segmentation.stages import started


@dataclass(frozen=True, eq=False)
class Placed(Segmenter):
    prior: Prior
    placement: Placement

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
        setting = Setting.of(source, placement.prior_to_scan, scan.grid, prior.appearance.spacing_mm, options)
        return cls(
            prior.organs, prior.passes(options.match), options, landmarks, setting, True, prior, placement
        )

    @cached_property
    def means(self) -> dict[str, MRep]:
        """Each organ's mean shape, where the alignment expects it."""
        shifts = self.placement.shifts
        return {
            name: organ.shape.mean.transformed(affine(shift=shifts.get(name)))
            for name, organ in self.prior.organs.items()
        }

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
        begun, how = {}, dict.fromkeys(starts, "given")
        for name, known in self.organs.items():
            mean, drawn = self.means[name], contours.get(name, ())
            if name in starts:
                begun[name] = starts[name].transformed(self.scan_to_prior)
                continue
            marks, guidance = (
                [one.transformed(self.scan_to_prior) for one in drawn],
                self.guidance(name, drawn),
            )
            guess = mean.transformed(affine(shift=shift_to(mean, marks))) if marks else mean
            begun[name] = started(known, guidance, guess)
            how[name] = "contours" if drawn else "landmarks" if guidance.anchors else self.prior.frame.method
        return {
            name: replace(done, organ=replace(done.organ, start=how[name], notes=notes.get(name, ())))
            for name, done in self.found(names, begun, contours, progress).items()
        }

    def continued(self, result: Result, progress: Progress) -> Result:
        """Run the stage `options.until` alone, from a result."""
        return replace(self.result(self.resumed(result, progress)), notes=result.notes)

    def result(self, found: Mapping[str, Finished]) -> Result:
        """Return the organs with their verdicts, drawn apart."""
        prior, placement = self.prior, self.placement
        organs = judged(found, self.organs, placement, self.source.shading_hu, prior)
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
            notes[name] = dab_notes(dabs)
        return meant, notes

    def _require_possible(self, name: str, drawn: Sequence[Contour]) -> None:
        """Refuse contours that miss an organ which the image alone shows well."""
        options = Options(tolerance_mm=self.options.tolerance_mm, match="learned")
        alone = replace(self, options=options, passes=self.prior.passes(options.match))
        organ = alone.segmented([name], {}, {}).organs[name]
        if organ.verdict.grade == "good" and share_inside(drawn, organ.depth) < ELSEWHERE:
            centre = np.concatenate([contour.points for contour in drawn]).mean(axis=0)
            raise InputError(
                f"The contours of the {name} lie at {place_in_words(centre)}, and the image clearly shows it "
                f"at {place_in_words(moments(organ.depth)[0])}. Check the organ and the side; to follow "
                "the contours anyway, segment without the prior."
            )
