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
from mreps.imaging.marks import Landmarks
from mreps.imaging.transforms import affine
from mreps.imaging.volume import Scan, Volume
from mreps.medial.mrep import MRep
from mreps.segmentation.checks import check_contours
from mreps.segmentation.drawn import drawn_overlaps, shift_to
from mreps.segmentation.no_prior import from_contours
from mreps.segmentation.options import Options
from mreps.segmentation.placed import Placed
from mreps.segmentation.prior import Prior
from mreps.segmentation.result import Result
from mreps.segmentation.segmenter import Contours
from mreps.segmentation.separation import separated

NONE: Mapping[str, Any] = MappingProxyType({})
DEFAULTS = Options()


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
    # The stages amplify rounding errors, in which a file's header and a scene's transforms differ.
    scan = replace(
        scan, channels=tuple(Volume(one.array, one.index_to_world.round(8)) for one in scan.channels)
    )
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
    found = {
        name: from_contours(
            scan, name, drawn, options, part(progress, at / len(contours), (at + 1) / len(contours))
        )
        for at, (name, drawn) in enumerate(contours.items())
    }
    overlapping = drawn_overlaps(contours, {name: organ.depth for name, organ in found.items()})
    return separated(Result(found, overlapping=overlapping))
