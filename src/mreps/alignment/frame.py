"""Where a prior's anatomy lies in a scan, and whether the prior suits that scan at all."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from mreps.base.arrays import Array, freeze, norm
from mreps.base.choices import Align, Alignment, require_choice
from mreps.base.errors import InputError
from mreps.imaging.marks import Landmarks
from mreps.imaging.transforms import affine, apply
from mreps.imaging.volume import Modality, Scan
from mreps.alignment.atlas import CHANCE, Atlas, Match, build_atlas
from mreps.alignment.intensity import Kind, usual_kind
from mreps.alignment.landmarks import match_landmarks
from mreps.alignment.template import Subject

_POOR_SHARE = 0.7  # of the lowest training score; below it an alignment is suspect


@dataclass(frozen=True, eq=False)
class Placement:
    matrix: Array  # a similarity from the prior's frame to the scan's world
    score: float  # the agreement with the training scans: 0 if unrelated, 1 if identical
    same_patient: bool
    notes: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Frame:
    """The world of a typical training scan, with what it takes to find that world in another scan."""

    align: Align
    kind: Kind
    one_patient: bool
    centre: Array  # of that scan's image
    landmarks: Landmarks | None
    atlas: Atlas | None  # None only for featureless images, which are aligned by centre or landmarks
    cases: int = 0  # placed in training so far
    lowest_score: float = 1.0  # among those
    pictured: tuple[str, ...] = ()  # digests of the scans that the atlas may show; if none, the first cases'
    strangers: tuple[str, ...] = ()  # digests of the scans without which the prior would be one patient's

    def __post_init__(self) -> None:
        freeze(self, "centre", dtype=float)

    @property
    def method(self) -> Alignment:
        """How scans are aligned, with "auto" resolved."""
        if self.align != "auto":
            return self.align
        return "bones" if self.one_patient else "image" if self.atlas else "centre"

    @property
    def modality(self) -> Modality:
        return self.kind.modality

    def place(
        self,
        scan: Scan,
        *,
        landmarks: Landmarks | None = None,
        other_patient: bool = False,
        training: bool = False,
    ) -> Placement:
        """Align the frame with a scan, or raise InputError with the reason why the prior does not suit it."""
        subject = Subject(scan.image)
        self.kind.require(scan, subject.intensities)
        given, notes = self._given(scan, landmarks, training)
        if self.atlas is None:
            return Placement(given[0], 0.0, False, notes)
        match = self.atlas.find(
            subject, given, one_patient=self.one_patient, bones_only=self.align == "bones"
        )
        by_image = self.method in ("bones", "image")
        if by_image or not training:
            notes += self._judge(match, other_patient or training)
        if by_image:
            return Placement(match.matrix, match.score, match.same_patient, notes)
        if match.score >= CHANCE:
            notes += self._check_given(self.atlas, given[0], match.matrix, training)
        elif training:
            notes += ("This scan does not resemble the other training scans. Check that it belongs here.",)
        return Placement(given[0], match.score, match.same_patient, notes)

    def calibrated(self, placements: Sequence[Placement]) -> "Frame":
        """Return the frame as it stands once these training cases are placed, after any earlier ones."""
        return replace(
            self,
            one_patient=self.one_patient and all(one.same_patient for one in placements),
            cases=self.cases + len(placements),
            lowest_score=min([self.lowest_score, *(one.score for one in placements)]),
        )

    def _given(
        self, scan: Scan, landmarks: Landmarks | None, training: bool
    ) -> tuple[list[Array], tuple[str, ...]]:
        """Return the placement, if any, that the centre or the landmarks give, with notes on it."""
        if self.method == "centre":
            return [affine(shift=scan.grid.centre - self.centre)], ()
        # In training, landmarks may be there for the fit alone, which needs fewer than three.
        offered = landmarks is not None and not training
        if self.landmarks and (self.method == "landmarks" or (offered and len(self.landmarks.names) >= 3)):
            matrix, notes = match_landmarks(self.landmarks, landmarks, scale=not self.one_patient)
            return [matrix], notes
        return [], ("The prior has too few landmarks to align by them.",) if offered else ()

    def _judge(self, match: Match, any_patient: bool) -> tuple[str, ...]:
        """Refuse a match that cannot be trusted, and return a note on a doubtful one."""
        if match.turned_over:
            raise InputError(
                "The scan matches the training scans best when turned back to front or upside down. "
                "Check the orientation in its header: RAS and LPS may have been confused."
            )
        if match.in_view < 0.15 and (match.same_patient or match.whole >= CHANCE):
            raise InputError("The organs lie outside this scan's field of view. Give one that covers them.")
        if match.same_patient:
            return ()
        # Where the training scans hardly agree among themselves, no more can be asked of this one.
        needed = min(CHANCE, _POOR_SHARE * self.lowest_score)
        if match.score < needed:
            raise InputError(
                f"The scan does not align with the training scans (agreement {match.score:.2f}; "
                f"{needed:.2f} is needed). Check that it shows the same body part, in the same kind of "
                "image, with the organs' surroundings in view."
            )
        if self.one_patient and not any_patient:
            raise InputError(
                "This prior is one patient's, and the bones in this scan are not that patient's. Check the "
                "scan and the prior; to use them together anyway, choose the option --other-patient."
            )
        if self.cases > 4 and not self.one_patient and match.score < _POOR_SHARE * self.lowest_score:
            return (
                f"The scan aligns less well than any training scan (agreement {match.score:.2f} against "
                f"{self.lowest_score:.2f}). Check the result closely.",
            )
        return ()

    def _check_given(self, atlas: Atlas, given: Array, found: Array, training: bool) -> tuple[str, ...]:
        """Refuse, or note, a placement by centre or landmarks that is far from where the anatomy is."""
        organs = atlas.anatomy.near
        miss = float(norm(apply(given, organs.centre) - apply(found, organs.centre)))
        message = f"Aligning by {self.method} puts the organs {miss:.0f} mm from where the image shows them."
        if miss > 1.5 * organs.radius and not training:
            remedy = "Crop the scan as in training" if self.method == "centre" else "Check the landmarks"
            raise InputError(f"{message} {remedy}, or train with --align image.")
        return (message,) if miss > 0.5 * organs.radius else ()


def choose_frame(
    scans: Sequence[Scan],
    organs: Sequence[Array],
    *,
    align: str = "auto",
    modality: str = "auto",
    landmarks: Sequence[Landmarks | None] = (),
) -> Frame:
    """Make a prior's frame from a few whole training scans and, for each, points throughout its organs."""
    require_choice("alignment", align, Align)
    subjects, marks = [Subject(scan.image) for scan in scans], list(landmarks) or [None] * len(scans)
    kind, cases = usual_kind(scans, [subject.intensities for subject in subjects], modality)
    if align == "landmarks":
        cases = [case for case in cases if (own := marks[case]) and len(own.names) >= 3]
        if not cases:
            raise InputError("Aligning by landmarks needs three or more for each training case. Give them.")
    sizes = np.log([organs[case].std(axis=0) + 1 for case in cases])
    cases = [cases[rank] for rank in np.argsort(norm(sizes - np.median(sizes, axis=0)), kind="stable")]
    for _ in range(2 if len(cases) > 2 else 1):
        first = cases[0]
        atlas, matches = _average([subjects[c] for c in cases], [organs[c] for c in cases], kind)
        if matches:
            break
        cases = [*cases[1:], first]  # nothing resembles this scan, so it may be the odd one out

    if len(cases) > 1 and not matches and align not in ("bones", "image"):
        # The scans have nothing in common to align by; cropped ones are still placed by their centres.
        offsets = np.array([organs[case].mean(axis=0) - scans[case].grid.centre for case in cases])
        if align != "auto" or norm(np.ptp(offsets, axis=0)) < norm(organs[first].std(axis=0)):
            atlas = None

    has_bones = bool(atlas and atlas.bones)
    if (align == "bones" and not has_bones) or (align == "image" and not atlas):
        lacking = "no bones in Hounsfield units" if align == "bones" else "too little structure"
        raise InputError(f"The training scans show {lacking} to align by. Choose --align auto.")
    one_patient = has_bones and all(match.same_patient for match in matches)
    return Frame(cast(Align, align), kind, one_patient, scans[first].grid.centre, marks[first], atlas)


def _average(subjects: list[Subject], organs: list[Array], kind: Kind) -> tuple[Atlas | None, list[Match]]:
    """Return the atlas of the first image and those that align with it, and their matches."""
    atlas = build_atlas(subjects[:1], [np.eye(4)], organs[0], hounsfield=kind.hounsfield)
    if atlas is None:
        return None, []
    kept, matches, points = [subjects[0]], [], [organs[0]]
    for subject, own in zip(subjects[1:], organs[1:], strict=True):
        hint = affine(shift=own.mean(axis=0) - organs[0].mean(axis=0))
        match = atlas.find(subject, [hint], one_patient=atlas.bones is not None, bones_only=False)
        if match.score >= CHANCE:
            kept.append(subject)
            matches.append(match)
            points.append(apply(np.linalg.inv(match.matrix), own))
    if matches:
        matrices = [np.eye(4), *(match.matrix for match in matches)]
        atlas = build_atlas(kept, matrices, np.concatenate(points), hounsfield=kind.hounsfield) or atlas
    return atlas, matches
