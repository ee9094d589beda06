"""Exporting a result, and the warp between two."""

from pathlib import Path

import numpy as np

from mreps.base.arrays import Array
from mreps.base.errors import InputError
from mreps.base.progress import Progress
from mreps.imaging.volume import Grid, Volume
from mreps.io.dicom.choosing import find_series
from mreps.io.dicom.rtstruct_export import write_rtstruct
from mreps.io.dicom.series import Series
from mreps.io.images.scans import read_scan
from mreps.io.labels.segments import label_values
from mreps.io.stored.result_folders import finished_report
from mreps.io.stored.results import require_formats
from mreps.segmentation.cohort import scan_digest
from mreps.workflows import warp as workflow
from mreps.workflows.saving import chosen_formats, save
from mreps.workflows.segmentation import Segmentation
from mreps_slicer.jobs.cache import Inputs, result_of

_SAME_IMAGE = 0.95  # correlation; resampling leaves more, and another day's scan has less


def export(
    progress: Progress,
    inputs: Inputs,
    state: Array,
    folder: str,
    form: str,
    dicom: tuple[str, ...],
    to_own: Array,
) -> str:
    """Write a result folder. `to_own` undoes the image's parent transforms, for the RTSTRUCT."""
    progress(0.0, "Checking")
    result, series = result_of(state), None
    prior = inputs.prior_of(result)
    own = {name: organ.surface.transformed(to_own) for name, organ in result.organs.items()}
    if form == "rtstruct" and dicom:
        points = np.concatenate([surface.vertices for surface in own.values()])
        series = _series_of(inputs.scan.image.transformed(to_own), points, dicom)
    require_formats([form], series)
    progress(0.5, "Writing")
    values = {organ.name: organ.value for organ in prior.cohort.organs} if prior else {}
    labels, target, digest = label_values(list(result.organs), values), Path(folder), scan_digest(inputs.scan)
    earlier = finished_report(target) or {}  # with its fingerprint, a batch run again keeps this result
    extra = {
        "edited": True,
        "fingerprint": earlier.get("fingerprint") if earlier.get("image") == digest else None,
    }
    moved = not np.allclose(to_own, np.eye(4))
    done = Segmentation(target.name, result, inputs.grid, digest, labels, target)
    save(done, chosen_formats(() if series and moved else form), series, (), extra)
    if series and moved:
        write_rtstruct(target / "rtstruct.dcm", series, own)
    but = ", but for the RTSTRUCT," if series else ""
    return f"Written to {folder}." + (
        f" The files{but} lie where the transform puts the image." if moved else ""
    )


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


def warp(progress: Progress, source: Array, target: Array, grid: Grid, folder: str) -> str:
    """Write the field that resamples the source's day onto the target's, whose grid is given."""
    days = [Segmentation("", result_of(state), grid, "", {}) for state in (target, source)]
    workflow.warp(days[0], days[1], out=folder)
    return str(Path(folder, workflow.FIELD_FILE))
