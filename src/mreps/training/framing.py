"""A prior's frame: choosing it from the first cases, and keeping it true as cases come and go."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from mreps.base.arrays import bounds
from mreps.base.errors import InputError
from mreps.imaging.masks import points_in
from mreps.imaging.registration.images import values_on
from mreps.imaging.transforms import apply
from mreps.imaging.volume import Volume
from mreps.alignment.atlas import build_atlas
from mreps.alignment.frame import Frame, choose_frame
from mreps.alignment.template import Subject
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
        if len(cases) == FRAME_CASES:
            break
    if not cases:
        raise failure
    points = [np.concatenate([points_in(mask) for mask in case.masks.values()]) for case in cases]
    scans, marks = [case.scan for case in cases], [case.landmarks for case in cases]
    frame = choose_frame(scans, points, align=align, modality=modality, landmarks=marks)
    return replace(frame, pictured=tuple(map(scan_digest, scans)))


def admitting(frame: Frame, cases: Collection[Cropped]) -> Frame:
    """Return the frame as it stands once these cases have joined the cohort."""
    if frame.one_patient or frame.strangers:
        strangers = (case.digest for case in cases if not case.placement.same_patient)
        frame = replace(frame, strangers=(*frame.strangers, *strangers))
    return frame.calibrated([case.placement for case in cases])


def without_cases(cohort: Cohort, places: Collection[int]) -> Cohort:
    """Return the cohort without some of its cases, and with none of their image data in its frame."""
    frame, digests = cohort.frame, [sample.digest for sample in cohort.samples]
    cohort = reduce(Cohort.without, sorted(places, reverse=True), cohort)
    gone = set(digests) - {sample.digest for sample in cohort.samples}
    strangers = tuple(digest for digest in frame.strangers if digest not in gone)
    frame = replace(
        frame,
        one_patient=frame.one_patient or bool(frame.strangers and not strangers),
        strangers=strangers,
        pictured=frame.pictured or tuple(digests[:FRAME_CASES]),
        cases=frame.cases - len(places),
    )
    if frame.atlas and gone.intersection(frame.pictured):
        frame = _pictured_anew(frame, cohort.samples[:FRAME_CASES])
    return replace(cohort, frame=frame)


def _pictured_anew(frame: Frame, samples: Sequence[Sample]) -> Frame:
    """Make the atlas from the regions that the prior keeps, which are all that is left of these scans."""
    subjects = [Subject(_pasted(sample).transformed(sample.to_frame)) for sample in samples]
    points = [
        apply(one.to_frame, points_in(region.mask)) for one in samples for region in one.regions.values()
    ]
    atlas = build_atlas(
        subjects, [np.eye(4)] * len(samples), np.concatenate(points), hounsfield=frame.kind.hounsfield
    )
    if atlas is None or (frame.method == "bones" and atlas.bones is None):
        raise InputError(
            "The prior aligns by that scan, and keeps too little of the others to take its place. "
            "Train a new prior from the other scans."
        )
    return replace(frame, atlas=atlas, pictured=tuple(sample.digest for sample in samples))


def _pasted(sample: Sample) -> Volume:
    """Return a case's regions as one image, which is NaN between them."""
    images = [region.scan.image for region in sample.regions.values()]
    corners = images[0].grid.index(np.concatenate([image.grid.corners for image in images]))
    grid = images[0].grid.cropped(tuple(map(slice, *np.ceil(bounds(corners)).astype(int))))
    return Volume(np.fmax.reduce([values_on(image, grid) for image in images]), grid.matrix)
