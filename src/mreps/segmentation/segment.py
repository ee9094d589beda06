"""Segmenting the organs of one scan."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from types import MappingProxyType
from typing import Any

import numpy as np

from mreps.alignment.frame import Placement
from mreps.base.choices import Stage
from mreps.base.errors import InputError
from mreps.base.progress import Progress, part, silent
from mreps.base.words import listed
from mreps.imaging.frames import Registration
from mreps.imaging.marks import Contour, Landmarks
from mreps.imaging.transforms import affine
from mreps.imaging.volume import Scan
from mreps.medial.mrep import MRep
from mreps.segmentation.checks import check_contours, place_in_words
from mreps.segmentation.drawn import drawn_overlaps, shift_to, without_dabs, without_tunnel
from mreps.segmentation.ends import FlatEnds
from mreps.segmentation.finishing import Setting
from mreps.segmentation.no_prior import from_contours
from mreps.segmentation.options import Options
from mreps.segmentation.placed import Placed
from mreps.segmentation.prior import Prior
from mreps.segmentation.result import OrganResult, Result
from mreps.segmentation.separation import separated
from mreps.segmentation.stages import voxel_stage
from mreps.uncertainty.model import DoubtModel
from mreps.uncertainty.verdict import Verdict, dice_lost, error_share

Contours = Mapping[str, Sequence[Contour]]
NONE: Mapping[str, Any] = MappingProxyType({})
DEFAULTS = Options()
SECTIONS_BIAS = 0.45  # in the log odds of lost Dice, over the real sets
MISSED_VOXELS = 2  # a contour missed by more gets a note


def segment_scan(
    scan: Scan,
    prior: Prior | None,
    *,
    contours: Contours = NONE,
    landmarks: Landmarks | None = None,
    registration: Registration | None = None,
    starts: Mapping[str, MRep] = NONE,
    organs: Sequence[str] | None = None,
    options: Options = DEFAULTS,
    progress: Progress = silent,
) -> Result:
    """Segment a prior's organs or, without a prior, those that have contours. InputError is a refusal."""
    known = list(prior.organs if prior else contours)
    names = list(organs or known)
    lacking = "is no prior" if prior else "are no contours"
    if not names:
        raise InputError("There is nothing to start from. Give a prior, or contours of an organ.")
    for name in (*names, *contours, *starts, *options.ends):
        if name not in known:
            raise InputError(f"There {lacking} for {name}, only for {', '.join(known)}.")
    for name in names:
        check_contours(contours.get(name, ()), scan.grid, name, least=0 if prior else 2)
    drawn = {name: tuple(contours[name]) for name in names if contours.get(name)}
    if prior is None:
        return _without_prior(scan, drawn, options, progress)
    progress(0, "Aligning")
    placement = prior.frame.place(
        scan,
        landmarks=landmarks,
        registration=registration,
        drawn=bool(drawn),
        other_patient=options.other_patient,
    )
    if drawn and not placement.sure:
        placement = _by_drawing(placement, prior, drawn)
    placed = Placed.of(scan, prior, placement, options, landmarks)
    result = placed.segmented(names, drawn, starts, part(progress, 0.2, 1))
    good = [organ.verdict.grade == "good" for organ in result.organs.values()]
    if np.mean(good) < 0.5 and not (placement.sure or drawn or landmarks):
        raise InputError(
            f"This scan is unlike the training scans, and shows no clear {listed(names)}. Check that it "
            "shows the same body part, in the same kind of image; or draw the organ on three slices."
        )
    return result


def run_stage(
    result: Result,
    scan: Scan,
    prior: Prior | None,
    stage: Stage,
    *,
    options: Options = DEFAULTS,
    progress: Progress = silent,
) -> Result:
    """Run one stage alone on each organ of a result, from where it stands. All that the user gave holds."""
    if prior is None or prior.digest != result.prior_digest:
        raise InputError("A single stage needs the prior that made this result. Choose it, or segment again.")
    placement = Placement(result.prior_to_scan, 1.0, result.match != "learned")
    if result.match != "auto" and options.match == "auto":
        options = replace(options, match=result.match)
    return Placed.of(scan, prior, placement, replace(options, until=stage), result.landmarks).continued(
        result, progress
    )


def _by_drawing(placement: Placement, prior: Prior, drawn: Contours) -> Placement:
    """Return an unsure placement, moved so that the drawn organs lie on their contours."""
    means = {name: prior.organs[name].shape.mean.transformed(placement.prior_to_scan) for name in drawn}
    shift = np.mean([shift_to(means[name], contours) for name, contours in drawn.items()], axis=0)
    return replace(placement, prior_to_scan=affine(shift=shift) @ placement.prior_to_scan, shifts={})


def _without_prior(scan: Scan, contours: Contours, options: Options, progress: Progress) -> Result:
    found: dict[str, OrganResult] = {}
    for done, (name, drawn) in enumerate(contours.items()):
        progress(done / len(contours), f"Segmenting {name}")
        found[name] = _from_contours(scan, drawn, options, options.ends.get(name, ()))
    progress(1, "Done")
    overlapping = drawn_overlaps(contours, {name: organ.depth for name, organ in found.items()})
    return separated(Result(found, overlapping=overlapping))


def _from_contours(scan: Scan, drawn: Sequence[Contour], options: Options, ends: Any) -> OrganResult:
    """Until "start", the image does not move the boundary."""
    drawn, dabs = without_dabs(drawn, None)
    drawn, notes = without_tunnel(drawn)
    notes += tuple(f"A stray contour at {place_in_words(at)} was left out." for at in dabs)
    course, guidance, source, spacing = from_contours(scan, drawn, searching=options.until != "start")
    setting = Setting(source, np.eye(4), scan.grid, spacing, options.tolerance_mm, options.until == "voxel")
    last = voxel_stage(course, source, guidance, options.until, spacing)
    ended = setting.ended(last, FlatEnds(), ends, drawn)
    organ = setting.finished(course, last, DoubtModel.of_sections(), guidance.drawing, *ended).organ
    assert guidance.drawing is not None
    if (worst := np.abs(organ.surface.heights(guidance.drawing.points)[0]).max()) > MISSED_VOXELS * np.cbrt(
        scan.grid.voxel_mm3
    ):
        notes += (f"One smooth organ cannot follow every contour: it misses one by {worst:.1f} mm.",)
    verdict = Verdict(1 - dice_lost(error_share(organ.surface, organ.risk.median_mm), SECTIONS_BIAS))
    return replace(organ, verdict=verdict, start="contours", contours=drawn, notes=notes)
