"""Slicer's `.seg.nrrd`: named segments in one or more layers of label values."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mreps.base.arrays import Array
from mreps.imaging.masks import occupied_box
from mreps.imaging.volume import Grid, Volume
from mreps.io.files import RAS_TO_LPS, Source, reading
from mreps.io.images.files import ImageFile, to_sitk, vectors_to_sitk, write_sitk
from mreps.io.names import case_name, safe_name
from mreps.io.organs import terms_of
from mreps.io.standards import colours_of, style_of

SEGMENTATION_FILE = "segmentation.seg.nrrd"
UNREVIEWED = "Made by mreps and not reviewed"


@dataclass(frozen=True)
class Segment:
    name: str
    layer: int
    value: int | None  # None in files from before layers were shared: any value but 0

    def mask(self, image: ImageFile) -> Volume:
        layer = image.layers[self.layer]
        return layer.with_array(layer.array != 0 if self.value is None else layer.array == self.value)


def segments_of(image: ImageFile, source: object) -> tuple[Segment, ...]:
    """Return the segments that the header names; a plain label map has none."""
    numbers = {int(found[1]) for key in image.fields if (found := re.match(r"Segment(\d+)_", key))}
    with reading(source, "segmentation"):
        return tuple(_segment(image, number) for number in sorted(numbers))


def _segment(image: ImageFile, number: int) -> Segment:
    name = image.fields.get(f"Segment{number}_Name") or image.fields[f"Segment{number}_ID"]
    if image.layers[0].array.size == 1:  # how Slicer saves segments that are all empty
        return Segment(name, 0, -1)
    value = image.fields.get(f"Segment{number}_LabelValue")
    layer = int(image.fields.get(f"Segment{number}_Layer", number if value is None else 0))
    if not 0 <= layer < len(image.layers):
        raise ValueError(f"segment {name!r} is in a layer that is not there")
    return Segment(name, layer, None if value is None else int(value))


def label_values(names: list[str], labels: Mapping[str, object]) -> dict[str, int]:
    """Give each name its own value: the one in `labels` if that is usable, or else the lowest free one."""
    values: dict[str, int] = {}
    terms = {name: terms_of(value) for name in names if isinstance(value := labels.get(name), int | str)}
    for name in sorted(terms, key=lambda name: len(terms[name])):  # a union takes what its parts leave
        usable = [term for term in terms[name] if isinstance(term, int) and 0 < term < 2**16]
        if untaken := [term for term in usable if term not in values.values()]:
            values[name] = untaken[0]
    spoken_for = {term for own in terms.values() for term in own}
    free = (value for value in range(1, 2**16) if value not in spoken_for)
    return {name: values.get(name) or next(free) for name in names}


def write_label_map(target: Source, masks: Mapping[str, Volume], values: Mapping[str, int]) -> list[str]:
    """Write a result's masks, which share a grid, as NIfTI label values; return notes on what was written.

    A voxel holds one value, so of organs that overlap the smaller wins. Each that lost voxels is also written
    whole, to a file of its own beside the label map.
    """
    path, grid = Path(target), next(iter(masks.values())).grid
    labels = np.zeros(grid.shape, np.min_scalar_type(max(values.values())), order="F")
    boxes, covered = {name: occupied_box(mask.array) for name, mask in masks.items()}, {}
    for name in sorted(masks, key=lambda name: np.count_nonzero(masks[name].array[boxes[name]])):
        inside, part = masks[name].array[boxes[name]], labels[boxes[name]]
        if part[inside].any():
            covered[name] = f"{case_name(path)}.{safe_name(name)}.nii.gz"
        part[inside & (part == 0)] = values[name]
    whole = {file: masks[name].array * labels.dtype.type(values[name]) for name, file in covered.items()}
    for file, array in {path.name: labels, **whole}.items():
        image = to_sitk(Volume(array, grid.index_to_world))
        image.SetMetaData("ITK_FileNotes", UNREVIEWED)
        write_sitk(path.with_name(file), image)
    return [
        f"The {name} overlaps a smaller organ, which {path.name} shows there. {file} holds it whole."
        for name, file in covered.items()
    ]


def write_segments(
    target: Source,
    masks: Mapping[str, Volume],
    labels: Mapping[str, object] = {},
    *,
    unreviewed: bool = False,
) -> None:
    """Write masks that share a grid. One that overlaps another goes into a layer of its own."""
    values, grid = label_values(list(masks), labels), next(iter(masks.values())).grid
    layers: list[Array] = []
    colours = colours_of(masks)
    fields = {
        "Segmentation_ContainedRepresentationNames": "Binary labelmap|",
        "Segmentation_ConversionParameters": f"Reference image geometry|{_geometry(grid)}|The image's grid.&",
        "Segmentation_SourceRepresentation": "Binary labelmap",
        "Segmentation_ReferenceImageExtentOffset": "0 0 0",
    } | ({"mreps_Status": UNREVIEWED} if unreviewed else {})
    for number, (name, mask) in enumerate(masks.items()):
        box = occupied_box(mask.array)
        inside = mask.array[box]
        layer = next((k for k, taken in enumerate(layers) if not taken[box][inside].any()), len(layers))
        if layer == len(layers):
            layers.append(np.zeros(grid.shape, np.min_scalar_type(max(values.values())), order="F"))
        layers[layer][box][inside] = values[name]
        style = style_of(name)
        own = {
            "ID": f"Segment_{number + 1}",
            "Name": name,
            "NameAutoGenerated": 0,
            "Color": " ".join(f"{part:.6g}" for part in colours[name]),
            "ColorAutoGenerated": 0,
            "Layer": layer,
            "LabelValue": values[name],
            "Extent": " ".join(f"{part.start} {part.stop - 1}" for part in box),
            "Tags": f"TerminologyEntry:{style.terminology}|",
        }
        fields |= {f"Segment{number}_{key}": str(value) for key, value in own.items()}
    image = (
        vectors_to_sitk(np.stack(layers, -1), grid)
        if layers[1:]
        else to_sitk(Volume(layers[0], grid.index_to_world))
    )
    for key, text in fields.items():
        image.SetMetaData(key, text)
    write_sitk(target, image)


def _geometry(grid: Grid) -> str:
    """Return a grid as Slicer's Segment Editor remembers it: the matrix to RAS, then the index ranges."""
    ranges = [end for size in grid.shape for end in (0, size - 1)]
    return "".join(f"{value:.15g};" for value in [*(RAS_TO_LPS @ grid.index_to_world).flat, *ranges])
