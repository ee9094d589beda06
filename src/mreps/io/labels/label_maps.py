"""Organs' masks from an image of labels: a plain label map or a segmentation."""

from collections.abc import Sequence

import numpy as np

from mreps.base.arrays import Array
from mreps.base.errors import InputError
from mreps.base.words import listed
from mreps.imaging.masks import cut_faces, occupied_box, padded
from mreps.imaging.volume import Grid, Volume
from mreps.io.files import Note
from mreps.io.images.files import ImageFile
from mreps.io.images.squaring import squared
from mreps.io.labels.choosing import by_name_or_number, by_value
from mreps.io.labels.segments import segments_of
from mreps.io.labels.sources import union_of
from mreps.io.organs import Wanted

NO_VALUES = "no label values"
_NEAR_INTEGER = 0.01
_BYTE = 255


def masks_in(
    image: ImageFile, organs: Sequence[Wanted], like: Grid | None, source: object, stem: str, note: Note
) -> tuple[dict[str, Volume], str]:
    """Return the masks found, and what the image holds, in words. `stem` is the file's bare name."""
    layers = tuple(squared(layer, source, note, labels=True) for layer in image.layers)
    image = ImageFile(_uncropped(layers, like), image.fields)
    if segments := segments_of(image, source):
        names = [segment.name for segment in segments]
        places = by_name_or_number(organs, names, [segment.value for segment in segments], stem, note)
        masks = {name: union_of([segments[k].mask(image) for k in own]) for name, own in places.items()}
        return masks, f"the segments {listed(names)}"
    if len(layers) > 1:
        raise InputError(
            f"{source} has {len(layers)} unnamed values a voxel. Give a label map or a .seg.nrrd."
        )
    labels, values = whole_labels(image.layers[0].array, source)
    masks = {
        name: union_of([image.layers[0].with_array(labels == value) for value in own])
        for name, own in by_value(organs, values, stem, note).items()
    }
    return masks, f"the label values {listed(f'{value:g}' for value in values)}" if values else NO_VALUES


def whole_labels(array: Array, source: object) -> tuple[Array, list[float]]:
    """Return the labels, rounded if they are nearly whole, and their values other than 0."""
    if array.dtype.kind == "f":
        array = np.nan_to_num(array, nan=0.0, posinf=0.0, neginf=0.0)
    used = array[occupied_box(array)]
    values = np.unique(used[used != 0])
    if array.dtype.kind == "f" and values.size:
        rounded = values.round()
        near = _NEAR_INTEGER
        if len(np.unique(rounded)) == len(values) > 1:  # a writer may have rescaled them to fill a byte
            near += min(np.abs(values).max() / _BYTE, 0.48)
        if rounded.any() and np.abs(values - rounded).max() <= near:
            return array.round(), np.unique(rounded[rounded != 0]).tolist()
        if len(values) > 1:
            raise InputError(
                f"{source} is not a label map: it has {len(values):,} values from {values[0]:.3g} to "
                f"{values[-1]:.3g}, not whole numbers. Threshold it first."
            )
    return array, values.tolist()


def _uncropped(layers: tuple[Volume, ...], like: Grid | None) -> tuple[Volume, ...]:
    """Put a margin round labels that were cropped to their extent, so that they do not seem cut off."""
    if like is None or not np.any([cut_faces(layer.array) for layer in layers], axis=0).all():
        return layers
    grid = layers[0].grid
    middle, reach = grid.index(grid.centre), np.diag(np.array(grid.shape) + 1) / 2
    beyond = grid.world(np.stack([middle - reach, middle + reach], axis=1))
    return tuple(padded(layer, like.contains(beyond).astype(int)) for layer in layers)
