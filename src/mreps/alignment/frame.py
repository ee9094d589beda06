"""Where a prior's anatomy lies in a scan, and whether the prior suits that scan at all."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, cast

import numpy as np

from mreps.alignment.atlas import CHANCE, Atlas, Match, build_atlas
from mreps.alignment.intensity import Kind, usual_kind
from mreps.alignment.landmarks import match_landmarks
from mreps.alignment.localiser import Localiser
from mreps.alignment.template import Subject
from mreps.base.arrays import Array, freeze, norm
from mreps.base.choices import Align, Alignment, require_choice
from mreps.base.errors import InputError
from mreps.imaging.frames import Registration
from mreps.imaging.marks import Landmarks
from mreps.imaging.registration.images import thinned
from mreps.imaging.resampling import averaged, coarsened, finite, in_world_order
from mreps.imaging.transforms import affine, apply
from mreps.imaging.volume import Modality, Scan

_POOR_SHARE = 0.7  # of the lowest training score; below it an alignment is suspect
_ANY_SUPPORT = 0.03  # from which a localiser that has learned one patient places another
_PLAINLY = 0.05  # by which one agreement round the organs must pass another
_ENOUGH_BONES = 0.08  # of the template's: so many, if they do not match, are another patient's
OVERVIEW_VOXELS = 60  # across a whole scan


@dataclass(frozen=True, eq=False)
class Placement:
    prior_to_scan: Array  # a similarity
    score: float  # the agreement with the training scans: 0 if unrelated, about 1 if like them
    same_patient: bool
    notes: tuple[str, ...] = ()
    sure: bool = True  # or else what the user drew, if anything, knows better
    shifts: dict[str, Array] = field(default_factory=dict)  # of organs from their means, in the prior's frame


@dataclass(frozen=True, eq=False)
class Frame:
    """The world of a typical training scan, with what it takes to find that world in another scan."""

    align: Align
    kind: Kind
    one_patient: bool
    centre: Array  # of that scan's image
    landmarks: Landmarks | None
    atlas: Atlas | None  # a template: of one patient or one scan, or where the user chose the alignment
    localiser: Localiser | None = None  # finds a population's organs, or another patient's
    scores: dict[str, float] = field(default_factory=dict)  # of each training scan, by its digest
    references: dict[str, Array] = field(default_factory=dict)  # `prior_to_scan` by the hash of a DICOM frame
    pictured: tuple[str, ...] = ()  # digests of the scans that the atlas may show
    strangers: tuple[str, ...] = ()  # digests of the scans without which the prior would be one patient's

    def __post_init__(self) -> None:
        freeze(self, "centre", dtype=float)

    @property
    def method(self) -> Alignment | Literal["localiser"]:
        """How scans are aligned, with "auto" resolved."""
        if self.align != "auto":
            return self.align
        if self.one_patient:
            return "bones"
        return "image" if self.atlas and len(self.scores) < 2 else "localiser"

    @property
    def modality(self) -> Modality:
        return self.kind.modality

    def place(
        self,
        scan: Scan,
        *,
        landmarks: Landmarks | None = None,
        registration: Registration | None = None,
        drawn: bool = False,
        other_patient: bool = False,
        training: bool = False,
    ) -> Placement:
        """Align the frame with a scan, or raise InputError with the reason why the prior does not suit it.

        If the user has `drawn` on the scan, an alignment that is merely unsure is no such reason.
        """
        scan = replace(scan, channels=tuple(map(in_world_order, scan.channels)))  # rounding errors alike
        subject = Subject(scan.image)
        self.kind.require(scan, subject.intensities)
        given, notes = self._given(scan, landmarks, training)
        known = self._known(scan, registration)
        if self.method == "localiser":
            return self._localised(scan, given, notes)
        if self.atlas is None:
            return Placement(given[0], 0.0, False, notes)
        overlapping = scan.grid.contains(self.atlas.anatomy.near.centre)
        lying = known if known is not None else np.eye(4) if overlapping else None
        starts = given if lying is None else [*given, lying]
        match = self.atlas.find(
            subject, starts, one_patient=self.one_patient, bones_only=self.align == "bones"
        )
        if self.method not in ("bones", "image"):
            if match.score >= CHANCE:
                notes += self._check_given(self.atlas, given[0], match.scan_to_prior, training)
            elif training:
                notes += (
                    "This scan does not resemble the other training scans. Check that it belongs here.",
                )
            if not training:
                notes += self._judge(match, other_patient, vouched=drawn or self.method == "landmarks")
            return Placement(given[0], match.score, match.same_patient, notes)
        vouched = drawn or bool(given) or known is not None or (training and self.align == "auto")
        notes += self._judge(match, other_patient or training, vouched=vouched)
        matrix, sure = match.scan_to_prior, match.same_patient or match.score >= self._needed
        same = match.same_patient or (known is not None and self.one_patient and not sure)
        if self.localiser and self.one_patient and not (same or given or training):
            # Another patient's organs lie otherwise among their bones.
            found = self.localiser.find(overview_of(scan))
            if found.support > _ANY_SUPPORT:
                return Placement(found.prior_to_scan, match.score, False, notes, sure)
        if lying is not None and (known is not None or (same and self.align == "auto")):
            # Organs move against the bones, and a clinic often aligns by the organs.
            refined, near = self.atlas.refined(subject, lying)
            if not sure or near.score > match.near.score + (_PLAINLY if known is None else -_PLAINLY):
                matrix = refined
        elif given and not sure:
            matrix = given[0]
        return Placement(matrix, match.score, same, notes, sure or known is not None)

    def _localised(self, scan: Scan, given: Sequence[Array], notes: tuple[str, ...]) -> Placement:
        assert self.localiser is not None
        found = self.localiser.find(overview_of(scan))
        sure, linear = self.localiser.is_sure(found), found.prior_to_scan[:3, :3]
        if given and not sure:
            return Placement(given[0], found.support, False, notes)
        if not self.localiser.turned and (linear[0, 0] < 0 or linear[2, 2] < 0):
            notes += (
                "The anatomy lies back to front or upside down. Check the orientation in the scan's header.",
            )
        return Placement(found.prior_to_scan, found.support, False, notes, sure, found.shifts)

    def _known(self, scan: Scan, registration: Registration | None) -> Array | None:
        """Return the placement that the clinic's registration, or a shared frame of reference, gives."""
        if registration is None:
            return self.references.get(scan.frame or "")
        if self.method not in ("bones", "image"):
            raise InputError(
                "A registration links two scans of one patient, and this prior is not one patient's."
            )
        linked = [frame for frame in self.references if frame in registration.frames] or [*self.references]
        if not linked:
            return registration.between(None, scan.frame)
        return registration.between(linked[0], scan.frame) @ self.references[linked[0]]

    @property
    def _needed(self) -> float:
        """Where the training scans hardly agree among themselves, no more can be asked of a new one."""
        return min([CHANCE, *(_POOR_SHARE * score for score in self.scores.values())])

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

    def _judge(self, match: Match, any_patient: bool, *, vouched: bool) -> tuple[str, ...]:
        """Refuse a match that is surely wrong or, unless something vouches for the scan, that is unsure."""
        if match.turned_over:
            raise InputError(
                "The scan matches the training scans best when turned back to front or upside down. "
                "Check the orientation in its header: RAS and LPS may have been confused."
            )
        if match.in_view < 0.15 and (match.same_patient or (match.whole >= CHANCE and not vouched)):
            raise InputError("The organs lie outside this scan's field of view. Give one that covers them.")
        if match.same_patient:
            return ()
        if match.score < self._needed and not vouched:
            raise InputError(
                f"The scan does not align with the training scans (agreement {match.score:.2f}; "
                f"{self._needed:.2f} is needed). Check that it shows the same body part, in the same kind of "
                "image, with the organs' surroundings in view."
            )
        if self.one_patient and not any_patient:
            if not vouched or match.bones_seen > _ENOUGH_BONES:
                raise InputError(
                    "This prior is one patient's, and the bones in this scan are not that patient's. "
                    "Check the scan and the prior; to use them together anyway, choose --other-patient."
                )
            return ("The scan shows too little bone to tell that it is this patient's. Check that it is.",)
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


def overview_of(scan: Scan) -> Scan:
    """Return a whole scan on coarse voxels."""
    spacing = np.cbrt(np.prod(scan.grid.shape) * scan.grid.voxel_mm3) / OVERVIEW_VOXELS
    grid = coarsened(scan.grid, spacing)
    return replace(
        scan, channels=tuple(averaged(finite(thinned(one, spacing / 3)), grid) for one in scan.channels)
    )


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
    if align == "auto" and len(cases) > 1 and not kind.hounsfield:
        return Frame("auto", kind, False, scans[cases[0]].grid.centre, marks[cases[0]], None)
    for _ in range(2 if len(cases) > 2 else 1):
        first = cases[0]
        atlas, matches = _average([subjects[c] for c in cases], [organs[c] for c in cases], kind)
        if matches:
            break
        cases = [*cases[1:], first]  # nothing resembles this scan, so it may be the odd one out

    if len(cases) > 1 and not matches and align not in ("bones", "image"):
        atlas = None  # the scans have nothing in common that a template shows

    has_bones = bool(atlas and atlas.bones)
    if (align == "bones" and not has_bones) or (align == "image" and not atlas):
        lacking = "no bones in Hounsfield units" if align == "bones" else "too little structure"
        raise InputError(f"The training scans show {lacking} to align by. Choose --align auto.")
    one_patient = has_bones and all(match.same_patient for match in matches)
    if align == "auto" and len(cases) > 1 and not one_patient:
        atlas = None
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
            points.append(apply(np.linalg.inv(match.scan_to_prior), own))
    if matches:
        matrices = [np.eye(4), *(match.scan_to_prior for match in matches)]
        atlas = build_atlas(kept, matrices, np.concatenate(points), hounsfield=kind.hounsfield) or atlas
    return atlas, matches
