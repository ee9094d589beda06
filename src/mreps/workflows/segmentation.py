"""What `segment` and `edit` return for a case; its folder; and when that folder may be written over."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, count
from pathlib import Path
from typing import TYPE_CHECKING, Any
from zlib import crc32

import numpy as np

from mreps.base.arrays import Array
from mreps.base.errors import InputError, Occupied
from mreps.base.words import listed
from mreps.fitting.mask import Fit
from mreps.imaging.volume import Grid, Scan, Volume
from mreps.io.dicom.series import Series
from mreps.io.files import RAS_TO_LPS, Source, reading
from mreps.io.images.files import to_sitk
from mreps.io.labels.masks import read_masks
from mreps.io.labels.segments import SEGMENTATION_FILE, label_values
from mreps.io.names import safe_name
from mreps.io.stored.result_folders import LABEL_MAP_FILE, any_report, is_changed, label_maps, read_report
from mreps.io.stored.results import RESULT_FILE, read_result, result_to_bytes, write_result
from mreps.medial.mrep import MRep
from mreps.segmentation.cohort import Organ, scan_digest
from mreps.segmentation.prior import Prior
from mreps.segmentation.result import OrganResult, Result
from mreps.workflows.batch import log
from mreps.workflows.inputs.cases import CaseInputs
from mreps.workflows.inputs.organs import known_name, named_organs
from mreps.workflows.pictures import pictures_of
from mreps.workflows.structure_sets import structures_on

if TYPE_CHECKING:
    import SimpleITK as sitk


@dataclass(frozen=True, eq=False)
class Segmentation:
    """The organs of one scan."""

    name: str
    result: Result
    grid: Grid  # the image's
    image_digest: str
    labels: dict[str, int]  # each organ's value in the label maps
    folder: Path | None = None  # where it was written
    resumed: bool = False  # it was found finished in `folder`
    revision: str | None = None  # the checksum of the stored result that it is, or was edited from

    @classmethod
    def of(cls, name: str, result: Result, scan: Scan, organs: Sequence[Organ] = ()) -> "Segmentation":
        """Return a result with its scan's facts. `organs` give the label values."""
        values = {organ.name: organ.value for organ in organs}
        labels = label_values(list(dict.fromkeys([*values, *result.organs])), values)
        return cls(name, result, scan.grid, scan_digest(scan), labels)

    @property
    def organs(self) -> dict[str, OrganResult]:
        return self.result.organs

    @cached_property
    def masks(self) -> dict[str, Volume]:
        """Each organ on the image's grid; its `array` is boolean, and indexed [i, j, k] as nibabel's are."""
        return self.result.masks(self.grid)

    @property
    def affine(self) -> Array:
        """The 4 x 4 matrix from the masks' indices to RAS mm, as nibabel takes it."""
        return RAS_TO_LPS @ self.grid.index_to_world

    def mask(self, organ: str) -> "sitk.Image":
        """Return the organ as a SimpleITK image of 0 and 1, on the image's grid."""
        return to_sitk(self.masks[known_name(organ, self.organs, "result")])

    def __repr__(self) -> str:
        organs = (
            f"{name} {one.verdict.grade} {one.surface.volume_mm3 / 1000:.1f} mL"
            for name, one in self.organs.items()
        )
        return f"<Segmentation of {self.name}: {listed(organs, 5)}>"

    def notes(self) -> Iterator[str]:
        yield from self.result.notes
        for name, organ in self.organs.items():
            yield from (f"{name}: {note}" for note in organ.notes)

    def log_failed(self) -> None:
        """Log as an error each organ that failed, and that the user has not confirmed."""
        for name, organ in self.organs.items():
            if not organ.verdict.usable:
                log.error(
                    "%s: The %s failed: %s. Mend it, or confirm it, with `mreps edit`.",
                    *(self.name, name, organ.verdict.reason),
                )


Models = Segmentation | Source | MRep | Mapping[str, Fit | MRep]
"""One case's m-reps: its segmentation, its folder, a `.mrep.json` file, or what `fit` gave for it."""


def chosen_formats(formats: str | Sequence[str]) -> tuple[str, ...]:
    return tuple(sorted({"seg.nrrd", *([formats] if isinstance(formats, str) else formats)}))


def first_series(case: CaseInputs) -> Series | None:
    """Return the series that an RTSTRUCT would refer to, for a case from `with_series`."""
    return case.image[0] if isinstance(case.image[0], Series) else None


def case_folder(out: Path, case: CaseInputs) -> Path:
    """Return the folder for a case's results, which must hold none of its inputs."""
    folder = out / safe_name(case.name)
    for path in _paths([case.image, case.labels, case.contours]):
        if folder.resolve() in (path.resolve(), path.parent.resolve()):
            raise InputError(
                f"The results would be written among the inputs in {folder}. Choose another --out."
            )
    return folder


def folder_for_scan(wanted: Path, scan: Scan) -> Path:
    """Return the first of NAME, NAME-2, NAME-3... that holds no result, or one of this scan."""
    own = scan_digest(scan)
    folders = chain([wanted], (wanted.with_name(f"{wanted.name}-{number}") for number in count(2)))
    return next(folder for folder in folders if (any_report(folder) or {"image": own}).get("image") == own)


def saved(
    done: Segmentation,
    folder: Path,
    formats: Sequence[str],
    series: Series | None,
    facts: Mapping[str, object],
    scan_to_series: Array | None = None,
    scan: Scan | None = None,
    prior: Prior | None = None,
) -> tuple[Segmentation, list[str]]:
    """Write it, with `facts` in its report and pictures of its `scan`. Return it, and the notes.

    If its `prior` remembers a plan, an RTSTRUCT holds all the plan's structures.
    """
    structures = structures_on(done.result, scan, prior) if scan and "rtstruct" in formats else ()
    facts = {**facts, "structures": [one.name for one in structures]} if structures else facts
    grid = {"shape": done.grid.shape, "matrix": done.grid.index_to_world}
    report = write_result(
        folder,
        done.result,
        done.grid,
        formats=formats,
        series=series,
        scan_to_series=scan_to_series,
        labels=done.labels,
        extra={**facts, "case": done.name, "image": done.image_digest, "grid": grid, "formats": formats},
        pictures=pictures_of(done.result, scan.image) if scan else None,
        structures=structures,
    )
    return replace(done, folder=folder, revision=_revision(report)), report["notes"]


def restored(folder: Path) -> Segmentation:
    result, report = read_result(folder), read_report(folder)
    with reading(folder, "result folder"):
        grid = Grid(report["grid"]["shape"], report["grid"]["matrix"])
        labels = {name: organ["label"] for name, organ in report["organs"].items()}
        return Segmentation(
            report["case"], result, grid, report["image"], labels, folder, True, _revision(report)
        )


def own_report(done: Segmentation, folder: Path | None) -> dict[str, Any]:
    """Return the folder's report if it holds this result, or the one that it was edited from."""
    report = any_report(folder) if folder else {}
    return report if done.revision and done.revision == _revision(report) else {}


def require_replaceable(
    folder: Path,
    image_digest: str,
    organs: Collection[str],
    drawn: Collection[str],
    new: Result | None = None,
) -> None:
    """Raise Occupied unless a result of this scan and these organs can replace all that the folder holds.

    `drawn` are the organs with contours or labels. Edits are no loss if they are the `new` result's.
    """
    if not (report := any_report(folder)):
        return
    if _revision(report) is None:
        raise Occupied(f"{folder} holds fits to labels, which a segmentation would replace.")
    if report.get("image") != image_digest:
        raise Occupied(f"{folder} holds the result of another scan.")
    if others := [name for name in report["organs"] if name not in organs]:
        raise Occupied(f"{folder} holds a result with the {listed(others)}, which this one lacks.")
    if guided := [
        name
        for name, organ in report["organs"].items()
        if (organ["contours"] or organ["start"] == "given") and name not in drawn
    ]:
        raise Occupied(
            f"{folder} holds a result from contours or labels of the {listed(guided)}, which this one lacks."
        )
    if report.get("edited") and not (new and _revision(report) == f"{crc32(result_to_bytes(new)):08x}"):
        raise Occupied(f"{folder} holds a result with edits.")
    if has_paint(folder):
        raise Occupied(f"{folder} holds a result that has been painted on.")


def paint_in(done: Segmentation) -> dict[str, Volume]:
    """Return the whole mask of each organ that the user has painted on in the folder's label files."""
    report = own_report(done, done.folder)
    painted: dict[str, Array] = {}
    for file in _changed_label_files(done.folder, report) if done.folder else ():
        organs = named_organs({name: done.labels[name] for name in done.organs})
        found = {
            name: mask.resampled(done.grid, order=0, outside=0).array > 0
            for name, mask in read_masks(file, organs, like=done.grid).items()
        }
        for name, now in found.items():
            was = done.masks[name].array
            if file.name == LABEL_MAP_FILE:  # where organs overlap, it holds only one of them
                shared = [was & done.masks[other].array & found[other] for other in found]
                now = now | np.any(shared, axis=0)
            if (changed := now != was).any():
                painted[name] = np.where(changed, now, painted.get(name, was))
    return {name: Volume(array, done.grid.index_to_world) for name, array in painted.items()}


def has_paint(folder: Path) -> bool:
    """Return whether a result's label files hold paint. One that can no longer be read holds none."""
    with suppress(InputError):
        return bool(_changed_label_files(folder, any_report(folder)) and paint_in(restored(folder)))
    return False


def failed_in(labels: Any) -> list[str]:
    """Return the organs that are not to be used, if the labels are a result's folder or one of its files."""
    if not isinstance(labels, Path):
        return []
    folder = labels if labels.is_dir() else labels.parent
    report = any_report(folder)
    if labels != folder and labels.name not in report.get("files", ()):
        return []
    failed = [
        name
        for name, organ in report.get("organs", {}).items()
        if organ.get("verdict") == "failed" and not organ.get("confirmed")
    ]
    painted = paint_in(restored(folder)) if failed and has_paint(folder) else {}
    return [name for name in failed if name not in painted]


def as_stored(source: Any) -> Any:
    """Return the segmentation in a folder, for a verb that would pass over any paint; or else the source."""
    if not (isinstance(source, Path) and (source / RESULT_FILE).is_file()):
        return source
    if has_paint(source):
        raise InputError(
            f"{source} has been painted on. First fit the paint into its m-reps with `mreps edit`."
        )
    return restored(source)


def _changed_label_files(folder: Path, report: dict[str, Any]) -> list[Path]:
    files = (folder / name for name in (SEGMENTATION_FILE, *label_maps(report)))
    return [file for file in files if file.is_file() and is_changed(folder, report, file.name)]


def _revision(report: dict[str, Any]) -> str | None:
    return report.get("files", {}).get(RESULT_FILE)


def _paths(source: object) -> Iterator[Path]:
    if isinstance(source, Path):
        yield source
    elif isinstance(source, Series):
        yield source.files[0]
    elif isinstance(source, list | Mapping):
        for part in source.values() if isinstance(source, Mapping) else source:
            yield from _paths(part)
