"""What `mreps info` says of a file or folder. It names no patient."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np

from mreps.base.errors import InputError
from mreps.base.words import counted, listed
from mreps.imaging.transforms import scale_of
from mreps.imaging.volume import Grid
from mreps.io.dicom.headers import read_header, reading_dicom
from mreps.io.dicom.registration import read_registration
from mreps.io.dicom.rtstruct import Roi, read_rois
from mreps.io.dicom.series import Series
from mreps.io.dicom.survey import survey
from mreps.io.dicom.voxels import series_grid
from mreps.io.files import Source, existing, reading
from mreps.io.images.files import read_image_file
from mreps.io.images.scans import extent_of
from mreps.io.labels.contour_masks import planes_of, stack_normal
from mreps.io.labels.segments import segments_of
from mreps.io.markups import read_markups
from mreps.io.meshes import SPOKES_ENDING, read_surface
from mreps.io.names import Kind, kind_of
from mreps.io.stored.result_folders import REPORT_FILE, finished_report, read_report
from mreps.io.tables import read_manifest

Lines = Iterator[str]

_MOST_LABELS = 255
_MOST_ENTRIES = 200


def describe(source: Source) -> str:
    path = existing(source)
    describer: Callable[[Path], Lines]
    if (path / REPORT_FILE).is_file() or path.name == REPORT_FILE or path.suffix == ".mresult":
        describer = _result
    elif path.name.endswith(SPOKES_ENDING):
        describer = _spokes
    elif kind := kind_of(path):
        describer = _DESCRIBERS[kind]
    else:
        raise InputError(
            f"{path} is of no kind that mreps reads. "
            "Give an image, DICOM, labels, a surface, markups, a manifest, a prior or a result."
        )
    title, *lines = describer(path)
    return "\n".join([f"{path}: {title}", *_indented(lines)])


def _indented(lines: Iterable[str]) -> Lines:
    return (f"  {line}" for line in lines)


def _millilitres(mm3: float) -> str:
    return f"{mm3 / 1000:,.1f} mL" if mm3 >= 1000 else f"{mm3 / 1000:.2g} mL"


def _grid(grid: Grid) -> Lines:
    spacing = " x ".join(f"{step:.4g}" for step in grid.spacing)
    yield f"{' x '.join(map(str, grid.shape))} voxels of {spacing} mm"
    yield f"LPS {extent_of(grid.corners)}"


def _image(path: Path) -> Lines:
    image = read_image_file(path)
    array, grid, segments = image.layers[0].array, image.layers[0].grid, segments_of(image, path)

    def size(voxels: int) -> str:
        return f"{counted(voxels, 'voxel')}, {_millilitres(voxels * grid.voxel_mm3)}"

    if segments:
        yield f"segmentation, {counted(len(segments), 'segment')} in {counted(len(image.layers), 'layer')}"
        yield from _grid(grid)
        for segment in segments:
            voxels = int(np.count_nonzero(segment.mask(image).array))
            yield f"{segment.name}: layer {segment.layer}, value {segment.value or 'any'}, {size(voxels)}"
        return
    low, high = np.nanmin(array), np.nanmax(array)
    values, counts = np.unique(array[array > 0] if low >= 0 else [], return_counts=True)
    if len(image.layers) == 1 and 0 < len(values) < _MOST_LABELS and counts.sum() < 0.9 * array.size:
        yield f"label map, {counted(len(values), 'value')}"
        yield from _grid(grid)
        yield from (
            f"value {value:g}: {size(int(count))}" for value, count in zip(values, counts, strict=True)
        )
    else:
        yield f"image, {counted(len(image.layers), 'channel')}, values from {low:g} to {high:g}"
        yield from _grid(grid)


def _series(series: Series, root: Path) -> Lines:
    yield f"series {series}" + ("" if series.folder == root else f" in {series.folder.relative_to(root)}")
    try:
        yield from _indented(_grid(series_grid(series)))
    except InputError as error:
        yield f"  {error}"


def _roi(roi: Roi) -> str:
    parts = [counted(len(roi.points), "point")] if len(roi.points) else []
    if roi.contours:
        planes = planes_of(roi.contours, stack_normal(roi.contours))
        where = f" on {counted(len(planes), 'plane')}" if planes else ""
        parts.append(counted(len(roi.contours), "contour") + where)
    return f"{roi.name}: {', '.join(parts) or 'empty'}"


def _dicom_in(root: Path) -> Lines:
    contents = survey(root)
    for series in contents.series:
        yield from _series(series, root)
    for found in contents.structure_sets:
        images = [series for series in contents.series if found.refers_to(series)]
        whose = f", of series {listed(images)}" if images else ""
        yield f"structure set {found.path.relative_to(root)}{whose}"
        try:
            yield from _indented(map(_roi, read_rois(found.path)))
        except InputError as error:
            yield f"  {error}"
    if len({series.folder for series in contents.series}) < len(contents.series):
        yield "Choose among the series of one folder with --series NUMBER."
    if contents.damaged:
        yield f"damaged: {listed(path.relative_to(root) for path in contents.damaged)}"


def _registration(path: Path) -> Lines:
    registration = read_registration(path)
    yield f"DICOM spatial registration, {counted(len(registration.frames), 'frame')} of reference"
    for frame, matrix in zip(registration.frames, registration.frame_to_common, strict=True):
        linear, scale = matrix[:3, :3], scale_of(matrix)
        degrees = np.degrees(np.arccos(np.clip((np.trace(linear) / scale - 1) / 2, -1, 1)))
        rigid = np.allclose(linear.T @ linear, np.eye(3), atol=1e-3)
        turn = f"turned by {degrees:.2f}°" if rigid else f"not rigid, scaled by {scale:.3g}"
        shift = ", ".join(f"{mm:.1f}" for mm in matrix[:3, 3])
        moved = "stays" if np.allclose(matrix, np.eye(4)) else f"is {turn} and moved by LPS ({shift}) mm"
        yield f"frame {frame[:8] if frame else 'with no UID'} {moved}"


def _dicom(path: Path) -> Lines:
    with reading_dicom(path):
        modality = read_header(path).get("Modality")
    if modality == "REG":
        yield from _registration(path)
        return
    beside = survey(path.parent, recursive=False)
    series = [series for series in beside.series if path in series.files]
    if series:
        yield "DICOM image"
        yield from (line for one in series for line in _series(one, path.parent))
    else:
        rois = read_rois(path)
        yield f"DICOM structure set, {counted(len(rois), 'ROI')}"
        yield from map(_roi, rois)


def _folder(path: Path) -> Lines:
    yield "folder"
    entries = []
    for child in sorted(path.iterdir()):
        kind = "result" if (child / REPORT_FILE).is_file() else kind_of(child)
        if kind not in (None, "dicom") and not child.name.startswith("."):
            entries.append(f"{child.name}: {kind}")
    lines = [*_dicom_in(path), *entries[:_MOST_ENTRIES]]
    yield from lines or ["It holds nothing that mreps reads."]
    if entries[_MOST_ENTRIES:]:
        yield f"and {len(entries) - _MOST_ENTRIES:,} more"


def _surface(path: Path) -> Lines:
    surface = read_surface(path)
    yield f"closed surface, {len(surface.triangles):,} triangles, {_millilitres(surface.volume_mm3)}"
    yield f"LPS {extent_of(surface.vertices)}"


def _spokes(path: Path) -> Lines:
    yield f"the spokes of {path.name.removesuffix(SPOKES_ENDING)}.mrep.json, a line from each hub to its tip"


def _markups(path: Path) -> Lines:
    yield "markups"
    for markup in read_markups(path):
        points = counted(len(markup.points), "point")
        yield f"{markup.kind} {markup.name}".strip() + f", {points}: {listed(markup.labels)}"


def _manifest(path: Path) -> Lines:
    rows = read_manifest(path)
    yield f"manifest, {counted(len(rows), 'case')}"
    for row in rows:
        labels = row.labels.values() if isinstance(row.labels, dict) else [row.labels]
        files = filter(None, [*row.images, *labels, row.contours, row.landmarks])
        yield f"{row.case}: {listed(f'{file}' + ' (missing)' * (not file.exists()) for file in files)}"


def _mrep(path: Path) -> Lines:
    from mreps.io.stored.mrep_file import read_mrep
    from mreps.medial.legality import is_legal

    model = read_mrep(path)
    figure = model.figure
    yield f"m-rep, a {figure.rows} x {figure.cols} {figure.kind} with {figure.spokes} spokes"
    yield f"{_millilitres(model.surface.volume_mm3)}, {'legal' if is_legal(model) else 'not legal'}"
    yield f"LPS {extent_of(model.surface.vertices)}"


def _prior(path: Path) -> Lines:
    from mreps.io.stored.prior_file import read_prior

    prior = read_prior(path)
    frame, samples = prior.frame, prior.cohort.samples
    whose = "one patient's" if frame.one_patient else "a population's"
    yield f"{whose} prior, from {counted(len(samples), 'case')}"
    yield f"modality {frame.modality.upper()}, alignment {frame.method}, digest {prior.digest}"
    cases = Counter(name for sample in samples for name in sample.regions)
    for organ in prior.cohort.organs:
        shape = prior.organs[organ.name].shape
        figure, label = shape.mean.figure, "" if organ.value is None else f" (label {organ.value})"
        dice = np.median([s.regions[organ.name].fit.dice for s in samples if organ.name in s.regions])
        yield (
            f"{organ.name}{label}: {figure.rows} x {figure.cols} {figure.kind}, "
            f"{_millilitres(shape.mean.surface.volume_mm3)}, {counted(cases[organ.name], 'case')}, "
            f"{counted(len(shape.variances), 'mode')}, median Dice of the fits {dice:.3f}"
        )
    yield "It holds image data and labels from its training scans, so share it only as you would share those."
    yield "It holds no case names and no DICOM identifiers."


def _result(path: Path) -> Lines:
    folder = path if path.is_dir() else path.parent
    report = read_report(folder)
    yield f"result of {report.get('written_by')}" + ("" if finished_report(folder) else ", since changed")
    with reading(folder / REPORT_FILE, "report"):
        for name, organ in report["organs"].items():
            if "dice" in organ:
                state = f"Dice {organ['dice']:.3f}, RMS {organ['rms_mm']:.2f} mm"
            else:
                state = f"start {organ['start']}, flagged patches {len(organ['patches'])}"
            yield f"{name}: {_millilitres(1000 * organ['volume_ml'])}, {state}"
            yield from _indented(organ["notes"])
        yield from report["notes"]


_DESCRIBERS: dict[Kind, Callable[[Path], Lines]] = {
    "image": _image,
    "surface": _surface,
    "markups": _markups,
    "mrep": _mrep,
    "prior": _prior,
    "table": _manifest,
    "dicom": _dicom,
    "folder": _folder,
}
