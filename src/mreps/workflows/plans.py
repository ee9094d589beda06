"""What `segment` and `check` do with each scan."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from mreps.base.choices import USUAL_TOLERANCE_MM, MatchChoice, Stage
from mreps.base.errors import InputError
from mreps.base.progress import Progress, part
from mreps.imaging.marks import Contour, Landmarks
from mreps.imaging.volume import Scan, Volume
from mreps.io.files import Source
from mreps.segmentation.cohort import Organ
from mreps.segmentation.given import checked, mended
from mreps.segmentation.options import Options
from mreps.segmentation.prior import Prior
from mreps.segmentation.rematching import Rematch
from mreps.segmentation.result import Result
from mreps.segmentation.segment import run_stage, segment_scan
from mreps.workflows.inputs.organs import OrganNames, among, known_name, required_organs
from mreps.workflows.inputs.registrations import Registrations, read_registrations

LabelUse = Literal["check", "mend"]


@dataclass(frozen=True, eq=False)
class Plan:
    """What to segment in each scan, and how."""

    prior: Prior | None
    organs: tuple[Organ, ...]
    options: Options
    registrations: Registrations | None
    labels: LabelUse | None  # what is done with a case's labels

    @classmethod
    def of(
        cls,
        prior: Prior | None,
        organs: OrganNames,
        *,
        match: MatchChoice = "auto",
        tolerance_mm: float = USUAL_TOLERANCE_MM,
        until: Stage = "voxel",
        other_patient: bool = False,
        ends: Mapping[str, Sequence[float]] = {},
        registration: Source | None = None,
        labels: LabelUse | None = None,
    ) -> Plan:
        """Check the arguments of `segment` that have these names."""
        if registration is not None and prior is None:
            raise InputError("A registration places a prior on the scan. Give --prior too, or leave it out.")
        wanted = required_organs(organs) if prior is None else among(prior.cohort.organs, organs)
        options = Options(match, tolerance_mm, until, other_patient, _planes(ends, wanted))
        return cls(
            prior, wanted, options, None if registration is None else read_registrations(registration), labels
        )

    def run(
        self,
        scan: Scan,
        contours: Mapping[str, Sequence[Contour]],
        landmarks: Landmarks | None,
        progress: Progress,
        labels: Mapping[str, Volume] = {},
        case: str = "",
    ) -> Result:
        """`labels` are masks or probabilities. The `case` finds the registration of a scan with no frame."""
        names = list(labels) if self.labels == "check" else [organ.name for organ in self.organs]
        drawn = {name: contours[name] for name in names if name in contours}
        own = None
        if self.prior or drawn or not labels:
            linked = (
                self.registrations.of(scan, self.prior, case) if self.registrations and self.prior else None
            )
            own = segment_scan(
                scan,
                self.prior,
                contours=drawn,
                landmarks=landmarks,
                registration=linked,
                organs=names if self.prior else None,
                options=self.options,
                progress=part(progress, 0, 0.7) if labels else progress,
            )
            if not labels:
                return own
        progress(0.7, "Judging the labels")
        use = checked if self.labels == "check" else mended
        rematch = Rematch(scan, self.prior, own) if self.prior and own else None
        return use(labels, own, scan.grid, self.options.tolerance_mm, rematch)


def after_stage(
    result: Result, scan: Scan, prior: Prior | None, stage: Stage, match: MatchChoice, progress: Progress
) -> Result:
    """Run one stage alone, from where the result stands."""
    options = Options(match, next(iter(result.organs.values())).tolerance_mm)
    return run_stage(result, scan, prior, stage, options=options, progress=progress)


def _planes(ends: Mapping[str, Sequence[Any]], organs: Sequence[Organ]) -> dict[str, tuple[float, float]]:
    planes = {}
    for name, heights in ends.items():
        try:
            low, high = sorted(map(float, heights))
        except ValueError:
            raise InputError(f"The ends of the {name} must be two heights in mm, not {heights}.") from None
        planes[known_name(name, [organ.name for organ in organs], "list of organs")] = low, high
    return planes
