"""The steps from a search to a finished alignment, and the evidence that it is right."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mreps.alignment.template import Subject, Template, build_template
from mreps.base.arrays import Array
from mreps.imaging.registration.probes import Agreement, agreement, register
from mreps.imaging.transforms import about, affine, apply, scale_of
from mreps.imaging.volume import Volume

CHANCE = 0.3
"""Unrelated anatomy, aligned as well as it can be, agrees by nearly this much."""

_SAME_BONES = 0.75  # from this correlation of the bones on, two scans are of one patient
_SOME_BONES = 0.04  # the share of the template's that a cone beam's small field must show for that
_FIRM = 0.45  # soft tissue that agrees less than this, as between two pelvises, only misleads
_SCALES = (0.65, 1.55)  # beyond these, an alignment has run away
_MOST_GROWTH = 1.15  # in the last step, where a small region would let the size run away
_MOST_STEP_MM = 12.0  # by which the image may move a placement that the clinic gave
_HALF_TURNS = [affine(np.diag(signs)) for signs in ([-1, -1, 1], [-1, 1, -1], [1, -1, -1])]


@dataclass(frozen=True, eq=False)
class Match:
    scan_to_prior: Array
    whole: float  # the agreement over the containing structure, or its bones
    near: Agreement  # round the organs
    in_view: float  # the share of the organs' neighbourhood that the image covers
    same_patient: bool
    turned_over: bool  # the image matches better after half a turn
    bones_seen: float  # the share of the template's bones that the image shows

    @property
    def score(self) -> float:
        """The better of the two agreements. The near one counts less, as a small region matches easily."""
        plausible = _SCALES[0] < scale_of(self.scan_to_prior) < _SCALES[1]
        return max(self.whole, 0.8 * self.near.score, 0.0) if plausible else 0.0


@dataclass(frozen=True, eq=False)
class Atlas:
    anatomy: Template
    bones: Template | None  # in CT that shows any

    def find(self, subject: Subject, hints: Sequence[Array], *, one_patient: bool, bones_only: bool) -> Match:
        """Align with an image: rigidly if it is of the atlas's one patient, and else by a similarity."""
        guide = self.bones or self.anatomy  # no couch, padding or cone-beam edge looks like bones
        outline = guide.outline(subject)
        matrix, merit = guide.search(outline, hints)
        detail, same, bones_seen = guide.detail(subject, matrix), False, 0.0
        if one_patient:
            rigid = register(guide.fine, detail, matrix, scale=False)
            bones = agreement(guide.fine, detail, rigid)
            same = bones.correlation >= _SAME_BONES and bones.seen > _SOME_BONES
            bones_seen = bones.seen
        if same:
            matrix, whole = rigid, bones.score
        else:
            matrix = register(guide.coarse, outline, matrix, scale=True, steps=12)
            matrix = register(guide.fine, detail, matrix, scale=True, steps=12)
            levels = (guide.coarse, outline), (guide.fine, detail)
            whole = sum(agreement(probes, image, matrix).score for probes, image in levels) / 2

        least = 0.0 if self.bones else _FIRM
        matrix, near = _finish(guide, detail, matrix, scale=not same, least=least)
        if self.bones and not bones_only:
            image = self.anatomy.surroundings(subject, matrix)
            matrix, near = _finish(self.anatomy, image, matrix, scale=not same, least=_FIRM)

        # A brain is so nearly symmetric that it matches itself fairly well back to front.
        turns = [] if same or whole > 0.5 else _HALF_TURNS[: 1 if near.score > 0.6 else 3]
        turned = any(guide.search(outline.transformed(turn))[1] > max(1.2 * merit, 0.5) for turn in turns)
        covered = subject.image.grid.contains(apply(matrix, self.anatomy.near.points)).mean()
        return Match(matrix, whole, near, min(float(covered), near.seen), same, turned, bones_seen)

    def refined(self, subject: Subject, start: Array) -> tuple[Array, Agreement]:
        """Return a known placement after a small rigid step round the organs, and the agreement there."""
        image = self.anatomy.surroundings(subject, start)
        matrix, near = _finish(self.anatomy, image, start, scale=False, least=0.0)
        centre = self.anatomy.near.centre
        if np.linalg.norm(apply(matrix, centre) - apply(start, centre)) > _MOST_STEP_MM:
            return start, agreement(self.anatomy.near, image, start)
        return matrix, near


def build_atlas(
    subjects: Sequence[Subject], matrices: Sequence[Array], organs: Array, *, hounsfield: bool
) -> Atlas | None:
    """Average the placed images in the first one's world; return None if they are featureless."""
    anatomy = build_template("tissue" if hounsfield else "signal", subjects, matrices, organs)
    bones = build_template("bone", subjects, matrices, organs) if hounsfield else None
    return Atlas(anatomy, bones) if anatomy else None


def _finish(
    template: Template, image: Volume, start: Array, *, scale: bool, least: float
) -> tuple[Array, Agreement]:
    """Refine round the organs, if that brings the agreement there up, and above `least`."""
    matrix = register(template.near, image, start, scale=scale)
    growth, centre = scale_of(matrix) / scale_of(start), template.near.centre
    if not 1 / _MOST_GROWTH < growth < _MOST_GROWTH:
        limited = about(np.eye(3) * _MOST_GROWTH ** np.sign(growth - 1), centre, centre)
        matrix = register(template.near, image, start @ limited, scale=False)
    before, after = (agreement(template.near, image, one) for one in (start, matrix))
    return (matrix, after) if after.score > max(before.score, least) else (start, before)
