"""Labels from any source, that are to be checked or mended."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from mreps.base.errors import InputError
from mreps.base.organ import Organ
from mreps.base.words import listed
from mreps.imaging.volume import Scan, Volume
from mreps.io.files import Note
from mreps.io.labels.choosing import MissingOrgans, by_name_or_number, report_missing, require_named
from mreps.io.labels.contents import labels_in
from mreps.io.labels.masks import masks_against
from mreps.io.labels.sources import Backdrop, title_of, union_of
from mreps.io.worlds import world_of
from mreps.workflows.inputs.listing import list_marks
from mreps.workflows.inputs.organs import OrganNames, required_organs


class EmptyLabels(InputError):
    """Nothing at all is labelled."""


def read_given(
    source: Any, organs: Sequence[Organ], scan: Scan, drawn_on: Any, note: Note
) -> dict[str, Volume]:
    """Return a mask, or a map of probabilities, for each of the organs that is there."""
    try:
        return masks_against(source, organs, Backdrop(world_of(drawn_on), scan.grid, soft=True), note)
    except MissingOrgans as error:
        if error.empty:
            raise EmptyLabels(f"{title_of(source)} is empty: nothing in it is labelled.") from None
        raise


def segments_as_organs(
    masks: Mapping[str, Volume], values: Mapping[str, int], organs: Sequence[Organ], note: Note
) -> dict[str, Volume]:
    """Return the organs among segments, which are known by their names or else by their label values."""
    names, title = list(masks), "The segmentation"
    places = by_name_or_number(organs, names, [values[name] for name in names], "", note)
    require_named(title, organs, places)
    report_missing(title, organs, places, f"the segments {listed(names)}", note)
    return {name: union_of([masks[names[place]] for place in own]) for name, own in places.items()}


def given_organs(organs: OrganNames, labels: Any) -> tuple[Organ, ...]:
    """Return the organs named, or else those of a `dataset.json`, or else the first case's named segments."""
    try:
        return required_organs(organs, labels)
    except InputError:
        if organs or labels is None:
            raise
        names: Sequence[str | int] = ()
        if not isinstance(labels, Mapping):
            first = list_marks(labels, ()).entries[0].source
            with suppress(InputError):  # probabilities name no organ
                names = labels_in(first)
        return required_organs([Organ(name) for name in names if isinstance(name, str)])
