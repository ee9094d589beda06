"""Tell apart the volumes of one series: echoes, phases, acquisitions. Slices that were sent twice are one."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import pairwise
from typing import Any

import numpy as np

from mreps.base.arrays import Array
from mreps.base.errors import InputError
from mreps.io.dicom.pixels import stored_values
from mreps.io.dicom.series import SAME_PLANE_MM, Series, Slice, is_even

Places = list[list[Slice]]
"""The images at each position, from the lowest."""


@dataclass(frozen=True)
class Trait:
    name: str
    attributes: tuple[tuple[str, str], ...]  # each with its functional group, or with "" in a classic header
    contrast: bool = False  # volumes that differ in it show one moment


def _trait(name: str, *attributes: str, contrast: bool = False) -> Trait:
    return Trait(name, tuple(text.rpartition(".")[::2] for text in attributes), contrast)


_CONTENT = "FrameContentSequence."
TRAITS = (
    _trait("stack", _CONTENT + "StackID"),
    _trait("phase", _CONTENT + "TemporalPositionIndex", "TemporalPositionIdentifier"),
    _trait(
        "breathing phase",
        "RespiratorySynchronizationSequence.NominalPercentageOfRespiratoryPhase",
        "NominalPercentageOfRespiratoryPhase",
    ),
    _trait("trigger time", "CardiacSynchronizationSequence.NominalCardiacTriggerDelayTime", "TriggerTime"),
    _trait(
        "type",
        "MRImageFrameTypeSequence.FrameType",
        "CTImageFrameTypeSequence.FrameType",
        "ImageType",
        contrast=True,
    ),
    _trait("part", "MRImageFrameTypeSequence.ComplexImageComponent", "ComplexImageComponent", contrast=True),
    _trait("echo", "EchoNumbers", contrast=True),
    _trait("echo time", "MREchoSequence.EffectiveEchoTime", "EchoTime", contrast=True),
    _trait("inversion time", "MRModifierSequence.InversionTimes", "InversionTime", contrast=True),
    _trait("b-value", "MRDiffusionSequence.DiffusionBValue", "DiffusionBValue", contrast=True),
    _trait("kV", "CTXRayDetailsSequence.KVP", "KVP", contrast=True),
    _trait("acquisition", _CONTENT + "FrameAcquisitionNumber", "AcquisitionNumber"),
    _trait("time", _CONTENT + "FrameAcquisitionDateTime", "AcquisitionTime"),
)
_THUMBNAIL = 16  # pixels across
_MIXED = 0.5  # a slice is of another volume if it is this much nearer to that one's last slice


def volumes_of(stack: Series) -> list[Series]:
    """Return the volumes among slices of one geometry. Images that nothing tells apart stay together."""
    places = _places(stack)
    for trait in TRAITS:
        if groups := _by_trait(stack, places, trait):
            return [
                volume for name, slices in groups for volume in _part(stack, slices, name, trait.contrast)
            ]
    if all(len(place) == 1 for place in places):
        return [replace(stack, slices=tuple(place[0] for place in places))]
    try:
        return _by_pixels(stack, places)
    except InputError:  # reading the series will name the damaged file
        return [replace(stack, slices=tuple(part for place in places for part in place))]


def _part(stack: Series, slices: list[Slice], name: str, contrast: bool) -> list[Series]:
    whole = ", ".join(filter(None, [stack.volume_name, name]))
    contrast &= stack.is_contrast or not stack.volume_name
    return volumes_of(replace(stack, slices=tuple(slices), volume_name=whole, is_contrast=contrast))


def _places(stack: Series) -> Places:
    heights = stack.heights
    order = np.argsort(heights, kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(heights[order]) > SAME_PLANE_MM) + 1)
    return [[stack.slices[k] for k in group] for group in groups]


def _by_trait(stack: Series, places: Places, trait: Trait) -> list[tuple[str, list[Slice]]]:
    def value(part: Slice) -> str:
        return part.traits.get(trait.name, "")

    every = sorted(set(map(value, stack.slices)), key=_rank)
    if len(every) < 2:
        return []
    here = [sorted(set(map(value, place)), key=_rank) for place in places]
    most = max(map(len, here))
    if len(every) > most > 1 and all(
        len(values) == most for values in here
    ):  # times vary from slice to slice
        ranked = [
            (values.index(value(part)), part)
            for values, place in zip(here, places, strict=True)
            for part in place
        ]
        return [(f"{trait.name} number {n + 1}", [part for k, part in ranked if k == n]) for n in range(most)]
    groups: dict[str, list[Slice]] = {each: [] for each in every}
    for part in (part for place in places for part in place):
        groups[value(part)].append(part)
    normal = stack.normal
    heights = [
        np.unique(np.round([part.position @ normal for part in group], 2)) for group in groups.values()
    ]
    if min(map(len, heights)) < 2:
        return []
    if most > 1:
        apart = len(every) == most or trait.name in ("stack", "acquisition")
    else:
        apart = _interleaved_volumes(stack, heights, trait)
    return [(_named(trait, each, every), group) for each, group in groups.items()] if apart else []


def _interleaved_volumes(stack: Series, heights: list[Array], trait: Trait) -> bool:
    """Whether groups that share no position are volumes. MR often takes one volume in two passes."""
    spans = sorted((own[0], own[-1]) for own in heights)
    if not any(later[0] < earlier[1] for earlier, later in pairwise(spans)):
        return False
    if trait.name in ("echo", "phase") or (trait.name == "acquisition" and stack.modality == "CT"):
        return True
    return all(len(own) > 2 and is_even(own) for own in heights) and not is_even(
        np.sort(np.concatenate(heights))
    )


def _rank(value: str) -> tuple[Any, ...]:
    """Order numbers by size, and put a magnitude image first."""
    try:
        return 0, float(value)
    except ValueError:
        return 2 - bool({"M", "MAGNITUDE"} & set(value.split("\\"))), value


def _named(trait: Trait, value: str, every: list[str]) -> str:
    shared = set.intersection(*(set(other.split("\\")) for other in every))
    own = [word for word in value.split("\\") if word not in shared]
    return f"{trait.name} {' '.join(own) or 'unstated'}"


def _by_pixels(stack: Series, places: Places) -> list[Series]:
    """Drop copies. Then go by folder, or by the order of the images if that is regular."""
    looks = dict(_looks([part for place in places if len(place) > 1 for part in place]))
    distinct = [
        list({looks[part][0] if len(place) > 1 else b"": part for part in reversed(place)}.values())[::-1]
        for place in places
    ]
    left = replace(stack, slices=tuple(part for place in distinct for part in place))
    if len(left.slices) == len(places):
        return [left]
    folders: dict[object, list[Slice]] = {}
    for part in stack.slices:
        folders.setdefault(part.path.parent, []).append(part)
    if len(folders) > 1 and min(map(len, folders.values())) > 1:
        return [one for own in folders.values() for one in volumes_of(replace(stack, slices=tuple(own)))]
    for table in (distinct, places):  # blank slices of two volumes look like copies
        table = [sorted(place, key=_order) for place in table]
        if _is_regular(table) and not _is_mixed(
            np.array([[looks[part][1] for part in row] for row in table])
        ):
            columns = enumerate(zip(*table, strict=True), 1)
            name = "image {} at each position"
            return [one for n, own in columns for one in _part(stack, list(own), name.format(n), False)]
    return [left]


def _looks(slices: list[Slice]) -> Iterator[tuple[Slice, tuple[bytes, Array]]]:
    """Yield each slice with a digest of its values, and a thumbnail."""
    frames_of = lru_cache(maxsize=1)(stored_values)
    for part in sorted(slices, key=lambda part: part.path):
        plane = part.transform(frames_of(part.path, part.encoding)[part.frame or 0]).astype(np.float32)
        step = max(min(plane.shape) // _THUMBNAIL, 1)
        yield (
            part,
            (hashlib.sha256(plane.tobytes()).digest(), plane[step // 2 :: step, step // 2 :: step].flatten()),
        )


def _order(part: Slice) -> tuple[float, int]:
    return part.instance_number, part.frame or 0


def _is_regular(table: Places) -> bool:
    """Whether the images were numbered volume by volume, or position by position."""
    orders = sorted({_order(part) for row in table for part in row})
    if len(table) < 2 or len(set(map(len, table))) > 1 or len(orders) < len(table) * len(table[0]):
        return False
    rank = {order: k for k, order in enumerate(orders)}
    ranks = np.array([[rank[_order(part)] for part in row] for row in table])
    by_volume = (np.ptp(ranks, axis=0) == len(ranks) - 1).all()
    return bool(by_volume or (np.abs(np.diff(ranks, axis=0)) == ranks.shape[1]).all())


def _is_mixed(thumbnails: Array) -> bool:
    """Whether two volumes plainly change places somewhere; `thumbnails` is [position, volume, pixel]."""
    for below, above in pairwise(thumbnails):
        apart = np.array([np.abs(above - one).mean(axis=1) for one in below])
        own = np.diag(apart)
        if (apart + apart.T < _MIXED * (own + own[:, None])).any():
            return True
    return False
