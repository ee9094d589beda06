"""Segmenting the organs of one scan."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from types import MappingProxyType
from typing import Any

import numpy as np

from mreps.base.arrays import Array
from mreps.base.choices import Stage
from mreps.base.errors import InputError
from mreps.base.progress import Progress, part, silent
from mreps.imaging.marks import Contour, Landmarks
from mreps.imaging.volume import Grid, Scan
from mreps.medial.mrep import MRep
from mreps.segmentation.boundary.ends import ended, with_flat_ends
from mreps.segmentation.boundary.flat_ends import FlatEnds
from mreps.segmentation.boundary.separation import separated
from mreps.segmentation.boundary.trimming import flat_ends_among
from mreps.segmentation.checks import check_contours
from mreps.segmentation.editing.edit import as_reviewed
from mreps.segmentation.neighbours import Neighbour, predicted
from mreps.segmentation.no_prior.organ import segment_from_contours
from mreps.segmentation.options import Options
from mreps.segmentation.organ import require_seen, run_stages, search_for, stages_until
from mreps.segmentation.prior import Prior
from mreps.segmentation.result import OrganResult, Result

Contours = Mapping[str, Sequence[Contour]]
NONE: Mapping[str, Any] = MappingProxyType({})
DEFAULTS = Options()


def segment_scan(
    scan: Scan,
    prior: Prior | None,
    *,
    contours: Contours = NONE,
    landmarks: Landmarks | None = None,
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
    if prior is None:
        return _without_prior(scan, {name: contours[name] for name in names}, options, progress)
    progress(0, "Aligning")
    placement = prior.frame.place(scan, landmarks=landmarks, other_patient=options.other_patient)
    if not placement.same_patient and options.match == "auto":
        options = replace(options, match="learned")  # another patient's likeness says nothing
    scans = dict.fromkeys(names, scan)
    result = segment_placed(
        scans, prior, placement.matrix, contours, starts, landmarks, options, part(progress, 0.2, 1)
    )
    return replace(result, organs=separated(result.organs, scan.grid), notes=placement.notes)


def segment_placed(
    scans: Mapping[str, Scan],
    prior: Prior,
    placement: Array,
    contours: Contours,
    starts: Mapping[str, MRep],
    landmarks: Landmarks | None,
    options: Options,
    progress: Progress = silent,
) -> Result:
    """Segment each organ in its scan, the surest first, so that it predicts its neighbours."""
    inward = np.linalg.inv(placement)
    found: dict[str, OrganResult] = {}
    neighbours: list[Neighbour] = []

    def unsureness(name: str) -> tuple[bool, float]:
        organ = prior.organs[name]
        return not (contours.get(name) or name in starts), organ.error_mm / organ.shape.mean.size_mm

    for name in sorted(scans, key=unsureness):
        progress(len(found) / len(scans), f"Segmenting {name}")
        organ, scan, drawn = prior.organs[name], scans[name], tuple(contours.get(name, ()))
        search = search_for(organ, scan, placement, drawn, options, landmarks)
        if name in starts:
            start, how = starts[name].transformed(inward), "given"
        else:
            start = search.start(predicted(organ, neighbours))
            how = "contours" if drawn else "landmarks" if search.anchors else prior.frame.method
        require_seen(name, start, scan, placement)
        result = run_stages(
            search,
            start,
            stages_until(options.until),
            placement,
            start=how,
            tolerance_mm=options.tolerance_mm,
        )
        errors = result.risk.median_mm[: start.figure.spokes]
        neighbours.append(
            Neighbour(organ, result.model.transformed(inward), np.maximum(errors, organ.error_mm))
        )
        found[name] = _ended(name, replace(result, contours=drawn), organ.flat_ends, scan.grid, options)
    progress(1, "Done")
    return Result({name: found[name] for name in scans}, placement, prior.digest)


def run_stage(
    result: Result,
    scan: Scan,
    prior: Prior | None,
    stage: Stage,
    *,
    options: Options = DEFAULTS,
    progress: Progress = silent,
) -> Result:
    """Run one stage alone on each organ of a result, from where it stands. Edits and flat ends hold."""
    if prior is None or prior.digest != result.prior_digest:
        raise InputError("A single stage needs the prior that made this result. Choose it, or segment again.")
    inward = np.linalg.inv(result.placement)
    found: dict[str, OrganResult] = {}
    for name, organ in result.organs.items():
        progress(len(found) / len(result.organs), f"Segmenting {name}")
        after = run_stages(
            search_for(prior.organs[name], scan, result.placement, organ.marks, options),
            organ.model.transformed(inward),
            [stage],
            result.placement,
            start=organ.start,
            earlier={key: model.transformed(inward) for key, model in organ.stages.items()},
            tolerance_mm=options.tolerance_mm,
        )
        after = replace(after, contours=organ.contours, edits=organ.edits)
        for plane in flat_ends_among(organ.planes):
            after = ended(after, plane, scan.grid)
        after = as_reviewed(after, organ)
        found[name] = _ended(
            name, after, prior.organs[name].flat_ends, scan.grid, replace(options, until=stage)
        )
    return replace(result, organs=separated(found, scan.grid))


def _without_prior(scan: Scan, contours: Contours, options: Options, progress: Progress) -> Result:
    found: dict[str, OrganResult] = {}
    for done, (name, drawn) in enumerate(contours.items()):
        share = part(progress, done / len(contours), (done + 1) / len(contours))
        found[name] = _ended(
            name, segment_from_contours(scan, drawn, options, share), FlatEnds(), scan.grid, options
        )
    return Result(separated(found, scan.grid))


def _ended(name: str, organ: OrganResult, flat: FlatEnds, grid: Grid, options: Options) -> OrganResult:
    return with_flat_ends(
        organ, flat if options.until == "voxel" else FlatEnds(), options.ends.get(name), grid
    )
