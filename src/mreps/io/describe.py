"""What `mreps info` says of a file or folder. It names no patient."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from mreps.base.arrays import Array
from mreps.base.errors import InputError
from mreps.base.words import counted, listed
from mreps.io.datasets import DATASET_FILE, dataset_of
from mreps.io.dicom.describe import describe_dicom, dicom_within
from mreps.io.files import Source, existing, reading
from mreps.io.images.files import read_image_file
from mreps.io.images.scans import extent_of
from mreps.io.labels.label_maps import whole_labels
from mreps.io.labels.segments import segments_of
from mreps.io.lines import Lines, grid_lines, indented, millilitres, voxel_count
from mreps.io.markups import read_markups
from mreps.io.meshes import SPOKES_ENDING, read_surface
from mreps.io.names import Kind, header_of, kind_of
from mreps.io.stored.result_folders import REPORT_FILE, finished_report, read_report
from mreps.io.tables import read_manifest

_MOST_ENTRIES = 200
_FEW_VALUES = 8
_FLAT = 0.55  # of a label map's labelled voxels equal the next one, and far fewer of a scan's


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
    return "\n".join([f"{path}: {title}", *indented(lines)])


def _image(path: Path) -> Lines:
    notes: list[str] = []
    image = read_image_file(path, notes.append)
    array, grid, segments = image.layers[0].array, image.layers[0].grid, segments_of(image, path)
    if segments:
        yield f"segmentation, {counted(len(segments), 'segment')} in {counted(len(image.layers), 'layer')}"
        yield from grid_lines(grid)
        for segment in segments:
            size = voxel_count(np.count_nonzero(segment.mask(image).array), grid)
            yield f"{segment.name}: layer {segment.layer}, value {segment.value or 'any'}, {size}"
    elif len(image.layers) == 1 and (counts := _label_counts(array)):
        dataset = dataset_of(path)
        names = {value: f" ({name})" for name, value in dataset.organs.items()} if dataset else {}
        yield f"label map, {counted(len(counts), 'value')}"
        yield from grid_lines(grid)
        yield from (f"value {one:g}{names.get(one, '')}: {voxel_count(n, grid)}" for one, n in counts.items())
    else:
        low, high = (end([end(one.array) for one in image.layers]) for end in (np.nanmin, np.nanmax))
        yield f"image, {counted(len(image.layers), 'channel')}, values from {low:g} to {high:g}"
        yield from grid_lines(grid)
        for number, one in enumerate(image.layers if image.layers[1:] else (), 1):
            yield f"--series :{number} has values from {np.nanmin(one.array):g} to {np.nanmax(one.array):g}"
    yield from notes


def _label_counts(array: Array) -> dict[int, int]:
    """Return the voxels of each label, if the values are labels: few, or alike from one voxel to the next."""
    try:
        labels, values = whole_labels(array, "") if np.nanmin(array) > -0.5 else (array, [])
    except InputError:
        return {}
    if not values:
        return {}
    stacks = (np.moveaxis(labels, axis, 0) for axis in range(3))
    alike = [np.count_nonzero((stack[1:] == stack[:-1]) & (stack[1:] != 0)) for stack in stacks]
    if len(values) > _FEW_VALUES and np.median(alike) < _FLAT * np.count_nonzero(labels):
        return {}
    found, counts = np.unique(labels[labels != 0], return_counts=True)
    return dict(zip(found.tolist(), counts.tolist(), strict=True))


def _folder(path: Path) -> Lines:
    yield "folder"
    entries = []
    if (path / DATASET_FILE).is_file() and (dataset := dataset_of(path)):
        entries.append(
            f"{DATASET_FILE}: {listed(f'{name}={value}' for name, value in dataset.organs.items())}"
        )
    for child in sorted(path.iterdir()):
        kind = "result" if (child / REPORT_FILE).is_file() else kind_of(child)
        if kind not in (None, "dicom") and not child.name.startswith(".") and header_of(child) == child:
            entries.append(f"{child.name}: {kind}")
    lines = [*dicom_within(path), *entries[:_MOST_ENTRIES]]
    yield from lines or ["It holds nothing that mreps reads."]
    if entries[_MOST_ENTRIES:]:
        yield f"and {len(entries) - _MOST_ENTRIES:,} more"


def _surface(path: Path) -> Lines:
    surface = read_surface(path)
    yield f"closed surface, {len(surface.triangles):,} triangles, {millilitres(surface.volume_mm3)}"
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
    yield f"m-rep, a {figure}, {figure.spokes} spokes"
    yield f"{millilitres(model.surface.volume_mm3)}, {'legal' if is_legal(model) else 'not legal'}"
    yield f"LPS {extent_of(model.surface.vertices)}"


def _prior(path: Path) -> Lines:
    from mreps.io.stored.prior_file import Outdated, read_prior
    from mreps.shape.prior import ShapePrior

    prior = read_prior(path)
    cohort, shared = prior.cohort, None if isinstance(prior, Outdated) else prior.publication
    whose = "one patient's" if cohort.frame.one_patient else "a population's"
    count = counted(shared.scans if shared else len(cohort.samples), "case")
    yield f"{whose} {'shared prior' if shared else 'prior'}, from {count}"
    yield from shared.lines if shared else ()
    yield f"modality {cohort.frame.modality.upper()}, alignment {cohort.frame.method}, digest {prior.digest}"
    for organ in cohort.organs:
        name, samples = organ.name, cohort.having(organ.name)
        if isinstance(prior, Outdated):
            shape = ShapePrior.learn([one.model(name) for one in samples])
        else:
            shape = prior.organs[name].shape
        if shared:
            cases, accuracy = shared.accuracy[name].cases, shared.accuracy[name].text
        else:
            dice = np.median([one.labels[name].fit.dice for one in samples])
            cases, accuracy = len(samples), f"median Dice of the fits {dice:.3f}"
        figure, label = shape.mean.figure, "" if organ.value is None else f" (label {organ.value})"
        yield (
            f"{name}{label}: {figure}, "
            f"{millilitres(shape.mean.surface.volume_mm3)}, {counted(cases, 'case')}, "
            f"{counted(len(shape.variances), 'mode')}, {accuracy}"
        )
    if isinstance(prior, Outdated):
        yield "It is from an earlier mreps, and is retrained whenever it is used. `mreps upgrade` saves that."
    if shared:
        yield "It holds no image or label of any one scan, and so cannot be added to."
    else:
        yield "It holds image data and labels from its scans, so share it only as you would share those."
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
            yield f"{name}: {millilitres(1000 * organ['volume_ml'])}, {state}"
            yield from indented(organ["notes"])
        yield from report["notes"]


_DESCRIBERS: dict[Kind, Callable[[Path], Lines]] = {
    "image": _image,
    "surface": _surface,
    "markups": _markups,
    "mrep": _mrep,
    "prior": _prior,
    "table": _manifest,
    "dicom": describe_dicom,
    "folder": _folder,
}
