"""Handing a result on: to a folder, to its prior, or to a warp."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from mreps import Prior, Segmentation, forget, review, train
from mreps.base.arrays import Array
from mreps.base.errors import InputError
from mreps.base.progress import Progress
from mreps.base.words import counted, listed
from mreps.imaging.marks import Landmarks
from mreps.imaging.transforms import apply
from mreps.imaging.volume import Scan, Volume
from mreps.io.dicom.choosing import find_series
from mreps.io.dicom.export import DICOM_FORMATS
from mreps.io.dicom.series import Series
from mreps.io.images.scans import read_scan
from mreps.io.stored.overview import TABLE_FILE
from mreps.io.stored.results import require_formats
from mreps.workflows import warp as workflow
from mreps.workflows.edit import saved_as_edited
from mreps.workflows.priors import Summary, claimed_prior, organs_in
from mreps.workflows.segmentation import chosen_formats, folder_for_scan
from mreps_slicer.jobs.cache import Inputs, result_of, stored_at
from mreps_slicer.jobs.outcome import masks_near

_SAME_IMAGE = 0.95  # correlation; resampling leaves more, and another day's scan has less
_DAY = "This day"


@dataclass(frozen=True, eq=False)
class Export:
    folder: str
    form: str
    dicom: tuple[str, ...]  # the series' folder or files
    world_to_series: Array  # undoes the image's parent transforms, for DICOM
    revision: str | None  # of the stored result that this one came from
    overwrite: bool


def free_folder(progress: Progress, inputs: Inputs, wanted: str) -> str:
    return str(folder_for_scan(Path(wanted), inputs.scan))


def export(progress: Progress, inputs: Inputs, state: Array, to: Export) -> tuple[str, str | None]:
    """Write a result folder; return what to tell the user, and the result's revision."""
    progress(0.0, "Checking")
    result, folder, series = result_of(state), Path(to.folder), None
    if to.form in DICOM_FORMATS and to.dicom:
        points = np.concatenate([organ.surface.vertices for organ in result.organs.values()])
        image = inputs.scan.image.transformed(to.world_to_series)
        series = _series_of(image, apply(to.world_to_series, points), to.dicom)
    require_formats([to.form], series)
    progress(0.5, "Writing")
    prior = inputs.prior_of(result)
    done = Segmentation.of(folder.name, result, inputs.scan, organs_in(prior) if prior else ())
    done = replace(done, grid=inputs.grid, revision=to.revision)
    done, notes = saved_as_edited(
        done,
        inputs.scan,
        folder,
        chosen_formats(to.form),
        series,
        (),
        to.overwrite,
        to.world_to_series,
        prior if isinstance(prior, Prior) else None,
    )
    if (folder.parent / TABLE_FILE).exists():
        review(folder.parent)
    said = [f"Written to {folder}.", *(note for note in notes if note not in result.notes)]
    if not np.allclose(to.world_to_series, np.eye(4)):
        said.append(
            f"The files{', but for the DICOM one,' if series else ''} lie where the transform puts the image."
        )
    return " ".join(said), done.revision


def _series_of(image: Volume, points: Array, dicom: tuple[str, ...]) -> Series:
    """Return the series in a folder or in some files, if round the points it shows the same as the image."""
    series = find_series(dicom[0] if len(dicom) == 1 else dicom)
    stored = read_scan(series).image
    near = points[::3] + np.random.default_rng(0).uniform(-25, 25, points[::3].shape)
    near = near[image.grid.contains(near)]
    values = np.array([image.sample(near), stored.sample(near)])
    if not values.std(axis=1).all() or np.corrcoef(values)[0, 1] < _SAME_IMAGE:
        raise InputError(
            "That DICOM series is not this image, or the image was moved and its transform hardened. "
            "Choose the image's own series, or load it from DICOM again."
        )
    return series


def warp(progress: Progress, source: Array, target: Array, images: tuple[Scan, Scan], folder: str) -> str:
    """Write the field that resamples the source's day onto the target's. `images` are theirs."""
    moving, fixed = (
        Segmentation("", result_of(state), scan.grid, "", {})
        for state, scan in zip((source, target), images, strict=True)
    )
    workflow.warp(fixed, moving, like=images[1], moving_image=images[0], out=folder)
    return str(Path(folder, workflow.FIELD_FILE))


def describe(progress: Progress, file: str) -> Summary:
    return Summary.of(stored_at(file))


def accept(
    progress: Progress,
    inputs: Inputs,
    state: Array,
    landmarks: Landmarks | None,
    other_patient: bool,
    keep_labels: bool,
) -> str:
    file, result = _prior_file(inputs), result_of(state)
    if failed := [name for name, organ in result.organs.items() if not organ.verdict.usable]:
        raise InputError(f"The {listed(failed)} failed. First mend it, or look at it and confirm it.")
    if any(organ.patches for organ in result.organs.values()):
        raise InputError(
            "Only a reviewed result is added. First mend each flagged patch, or mark it as fine."
        )
    with claimed_prior(file, progress):
        before = Summary.of(stored_at(file)).scans
        grown = train(
            {_DAY: inputs.scan},
            {_DAY: masks_near(result, inputs.grid)},
            landmarks=landmarks and {_DAY: landmarks},
            add_to=file,
            out=file,
            reviewed=True,
            keep_labels=keep_labels,
            other_patient=other_patient,
            progress=progress,
        )
    if Summary.of(grown).scans == before:
        return "This day is in the prior already. To replace it, first take it out, under Advanced."
    return f"This day has been added to the prior, {_now_holds(grown)}"


def take_out(progress: Progress, inputs: Inputs) -> str:
    smaller = forget(_prior_file(inputs), inputs.scan, out=inputs.prior_file, progress=progress)
    return f"This day has been taken out of the prior, {_now_holds(smaller)}"


def _prior_file(inputs: Inputs) -> str:
    if not inputs.prior_file:
        raise InputError("This result has no prior. To begin one with it, use M-rep Training.")
    return inputs.prior_file


def _now_holds(prior: Prior) -> str:
    return f"which now holds {counted(Summary.of(prior).scans, 'scan')}."
