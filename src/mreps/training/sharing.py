"""A population's prior with nothing of any one scan in it, so that it can be published."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from mreps.alignment.atlas import Atlas
from mreps.alignment.frame import Frame
from mreps.alignment.poses import Outline, poses_of
from mreps.base.arrays import Array
from mreps.base.errors import InputError
from mreps.base.words import counted
from mreps.imaging.marks import Landmarks, landmark_key
from mreps.imaging.masks import points_in
from mreps.imaging.transforms import about, apply
from mreps.segmentation.cohort import Cohort
from mreps.segmentation.prior import Accuracy, Prior, Publication
from mreps.training.framing import pictured_anew

FEWEST_CASES = 5  # the mean and the modes of fewer give away their shapes
MOST_PICTURED = 16
FIRM = 0.5  # scans that agree less with their template are placed elsewhere by another


def require_shareable(cohort: Cohort) -> None:
    frame, count = cohort.frame, len(cohort.samples)
    if count > 1 and (frame.one_patient or (frame.strangers and count - len(frame.strangers) > count / 2)):
        raise InputError(
            "This prior is one patient's, or mostly so, and all that it has learned pictures that patient. "
            "Only a population's prior can be shared."
        )
    for organ in cohort.organs:
        if (cases := len(cohort.having(organ.name))) < FEWEST_CASES:
            raise InputError(
                f"The {organ.name} was learned from {counted(cases, 'scan')}, and its statistics would give "
                f"their shapes away. Sharing takes {FEWEST_CASES} or more of each organ."
            )


def needs_localiser(cohort: Cohort) -> bool:
    """Whether it aligns by a template of a few scans, for which the mean of all cannot stand."""
    frame = cohort.frame
    return frame.method in ("bones", "image") and bool(
        np.median([*frame.scores.values()] or [1.0]) < FIRM or _mean_template(cohort) is None
    )


def aligned_by_labels(cohort: Cohort) -> Cohort:
    """Return the cohort as training with no template would have it, in much the same frame."""
    first, *others = samples = cohort.samples
    centre = np.concatenate([points_in(label.mask) for label in first.labels.values()]).mean(axis=0)
    masks = [{name: label.mask for name, label in one.labels.items()} for one in samples]
    poses = poses_of(
        [Outline(one.overview.image, own) for one, own in zip(samples, masks, strict=True)],
        [about(np.eye(3), apply(first.scan_to_prior, centre), centre), *(None for _ in others)],
    )
    return replace(
        cohort,
        frame=replace(cohort.frame, align="auto", atlas=None),
        samples=tuple(replace(one, prior_to_scan=pose) for one, pose in zip(samples, poses, strict=True)),
    )


def published(prior: Prior, description: str, licence: str) -> Prior:
    """Return the networks and the statistics, without the cases and their trials."""
    cohort, accuracy = prior.cohort, {}
    require_shareable(cohort)
    for name, organ in prior.organs.items():
        dice = [trial.dice for trial in organ.trials]
        accuracy[name] = Accuracy(
            len(cohort.having(name)), len(dice), float(np.median(dice)) if dice else None
        )
    return Prior(  # anew, so that only what is named here is published
        cohort=replace(cohort, frame=_anonymous(cohort), samples=()),
        organs={name: replace(organ, trials=(), pool=()) for name, organ in prior.organs.items()},
        appearance=prior.appearance,
        digest=prior.digest,
        publication=Publication(description, licence, len(cohort.samples), accuracy),
    )


def _anonymous(cohort: Cohort) -> Frame:
    """Return the frame with means in place of one scan's landmarks and a few scans' template."""
    frame = replace(cohort.frame, strangers=(), references={}, landmarks=_mean_landmarks(cohort))
    if frame.method == "localiser":
        return replace(frame, atlas=None, scores={}, pictured=())
    lowest = min(frame.scores.values(), default=1.0)
    return replace(frame, atlas=_mean_template(cohort), scores={"lowest": lowest}, pictured=())


def _mean_template(cohort: Cohort) -> Atlas | None:
    with suppress(InputError):
        return pictured_anew(cohort.frame, cohort.samples[-MOST_PICTURED:]).atlas
    return None


def _mean_landmarks(cohort: Cohort) -> Landmarks | None:
    """Return the frame's landmarks that enough cases have, each at its mean place."""
    own = cohort.frame.landmarks
    if own is None:
        return None
    places: dict[str, list[Array]] = {landmark_key(name): [] for name in own.names}
    for marks in (one.landmarks.transformed(one.scan_to_prior) for one in cohort.samples if one.landmarks):
        for name, point in zip(marks.names, marks.points, strict=True):
            places.get(landmark_key(name), []).append(point)
    kept = [at for at, name in enumerate(own.names) if len(places[landmark_key(name)]) >= FEWEST_CASES]
    if cohort.frame.method == "landmarks" and len(kept) < 3:
        raise InputError(
            f"The prior aligns by landmarks, and fewer than three were given in {FEWEST_CASES} scans, "
            "so their means would give a scan's own away. Train it with more of them."
        )
    names = tuple(own.names[at] for at in kept)
    means = np.array([np.mean(places[landmark_key(name)], axis=0) for name in names])
    return Landmarks(names, means, own.tolerances_mm[kept]) if kept else None
