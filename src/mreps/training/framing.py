"""A prior's frame: choosing it from the first cases, and keeping it true as cases come and go."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from mreps.alignment.atlas import build_atlas
from mreps.alignment.frame import Frame, choose_frame
from mreps.alignment.template import REACH_MM, Subject
from mreps.base.errors import InputError
from mreps.imaging.masks import points_in
from mreps.imaging.transforms import apply
from mreps.segmentation.cohort import Cohort, Sample, scan_digest
from mreps.training.cases import CaseSource
from mreps.training.cropping import Cropped, cleaned

FRAME_CASES = 4


def first_frame(sources: Sequence[CaseSource], align: str, modality: str) -> Frame:
    cases, failure = [], InputError("There are no cases to train on.")
    for source in sources:
        try:
            cases.append(cleaned(source()))
        except InputError as error:
            failure = error
        cases = list({scan_digest(case.scan): case for case in cases}.values())
        if len(cases) == FRAME_CASES:
            break
    if not cases:
        raise failure
    points = [np.concatenate([points_in(mask) for mask in case.masks.values()]) for case in cases]
    scans, marks = [case.scan for case in cases], [case.landmarks for case in cases]
    frame = choose_frame(scans, points, align=align, modality=modality, landmarks=marks)
    return replace(frame, pictured=tuple(map(scan_digest, scans)))


def admitting(frame: Frame, cases: Collection[Cropped]) -> Frame:
    """Return the frame as it stands once these cases, which are placed, have joined the cohort."""
    placements = {case.digest: case.placement for case in cases if case.placement}
    strangers = tuple(digest for digest, placement in placements.items() if not placement.same_patient)
    references = {case.scan.frame: case.prior_to_scan for case in reversed([*cases]) if case.scan.frame}
    one_patient = frame.one_patient and not strangers
    return replace(
        frame,
        one_patient=one_patient,
        scores=frame.scores | {digest: placement.score for digest, placement in placements.items()},
        references=references | frame.references
        if one_patient or len(frame.scores) + len(cases) == 1
        else {},
        strangers=(*frame.strangers, *strangers) if frame.one_patient or frame.strangers else (),
    )


def without_cases(cohort: Cohort, places: Collection[int]) -> Cohort:
    """Return the cohort without some of its cases, and with no trace of them in its frame."""
    frame, digests = cohort.frame, [sample.digest for sample in cohort.samples]
    cohort = reduce(Cohort.without, sorted(places, reverse=True), cohort)
    gone = set(digests) - {sample.digest for sample in cohort.samples}
    strangers = tuple(digest for digest in frame.strangers if digest not in gone)
    one_patient = frame.one_patient or bool(frame.strangers and not strangers)
    frames = {one.scan.frame: one.prior_to_scan for one in reversed(cohort.samples) if one.scan.frame}
    frame = replace(
        frame,
        one_patient=one_patient,
        localiser=None,
        scores={digest: score for digest, score in frame.scores.items() if digest not in gone},
        references=frames if one_patient or len(cohort.samples) == 1 else {},
        strangers=strangers,
    )
    if gone.intersection(frame.pictured):
        frame = pictured_anew(frame, cohort.samples[:FRAME_CASES])
    return replace(cohort, frame=frame)


def pictured_anew(frame: Frame, samples: Sequence[Sample]) -> Frame:
    """Make the atlas from what the prior keeps of these scans."""
    frame = replace(frame, pictured=tuple(sample.digest for sample in samples))
    if frame.atlas is None:
        return frame
    samples = [one for one in samples if one.digest not in frame.strangers] or samples
    finest = frame.atlas.anatomy.fine.spacing / 2
    subjects = [
        Subject(one.restored(REACH_MM, finest).image.transformed(one.scan_to_prior)) for one in samples
    ]
    points = [
        apply(one.scan_to_prior, points_in(label.mask)) for one in samples for label in one.labels.values()
    ]
    atlas = build_atlas(
        subjects, [np.eye(4)] * len(samples), np.concatenate(points), hounsfield=frame.kind.hounsfield
    )
    if atlas is None or (frame.method == "bones" and atlas.bones is None):
        raise InputError(
            "The prior aligns by that scan, and keeps too little of the others to take its place. "
            "Train a new prior from the other scans."
        )
    return replace(frame, atlas=atlas)
