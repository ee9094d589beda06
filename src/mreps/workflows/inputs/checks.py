"""The quick checks that come before the long work."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mreps.base.errors import InputError
from mreps.base.words import listed
from mreps.imaging.volume import Grid
from mreps.io.files import ignore
from mreps.io.images.files import ImageHeader, read_image_header
from mreps.io.images.scans import require_overlap
from mreps.io.labels.choosing import MissingOrgans
from mreps.io.labels.contents import is_unreviewed
from mreps.io.labels.masks import read_masks
from mreps.io.names import kind_of
from mreps.io.organs import Wanted
from mreps.io.worlds import World, matrix_beside
from mreps.workflows.batch import Batch
from mreps.workflows.inputs.cases import CaseInputs


def check_headers(batch: Batch[Any], cases: Sequence[CaseInputs]) -> list[CaseInputs]:
    """Fail each case whose image files do not open or do not overlap; return the others."""
    for case in cases:
        try:
            image, labels = _header(case.image), _header(case.labels)
            if image and labels:
                placed = matrix_beside(labels.forms, World(forms=image.forms), "", ignore)
                require_overlap(Grid(labels.grid.shape, placed).corners, image.grid, "The labels")
        except InputError as error:
            batch.fail(case.name, error)
    return batch.sound(cases)


def require_organs(sources: Sequence[Any], organs: Sequence[Wanted], read: Any = read_masks) -> None:
    """Raise InputError if no source has one of the organs. As a rule only the first source is read."""
    missing, complaint, last_read = list(organs), None, None
    for source in sources:
        try:
            found = read(source, missing)
        except InputError as error:
            if complaint is None or isinstance(error, MissingOrgans):
                complaint = error
            continue
        missing, last_read = [organ for organ in missing if organ.name not in found], source
        if not missing:
            return
    if last_read is not None and not isinstance(complaint, MissingOrgans):
        require_organs([last_read], missing, read)  # asked for these alone, it says what it does hold
    if isinstance(complaint, MissingOrgans) and len(sources) > 1:
        raise InputError(f"No case has the {listed(organ.name for organ in missing)}. {complaint}")
    raise InputError(str(complaint))


def require_reviewed(cases: Sequence[CaseInputs]) -> None:
    if unreviewed := [case.name for case in cases if is_unreviewed(case.labels)]:
        raise InputError(
            f"The labels of {listed(unreviewed, 5)} are results of mreps, and a prior would learn their "
            "mistakes. Check and mend them, then pass --reviewed."
        )


def _header(source: Any) -> ImageHeader | None:
    first = source[0] if isinstance(source, list) and source else source
    return read_image_header(first) if isinstance(first, Path) and kind_of(first) == "image" else None
