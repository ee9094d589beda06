"""One day as a warp needs it, from a result, fits or a prior's training scan; and the warp between two."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from mreps.base.arrays import Array
from mreps.base.errors import InputError
from mreps.imaging.isosurface import surface_of
from mreps.imaging.surface import Surface
from mreps.imaging.volume import Grid, Scan
from mreps.io.images.scans import require_overlap
from mreps.io.names import kind_of
from mreps.io.stored.prior_file import Outdated
from mreps.mechanics.organs import Organ
from mreps.medial.mrep import MRep
from mreps.medial.warp import Warp, atom_pairs
from mreps.segmentation.cohort import scan_digest
from mreps.segmentation.prior import Prior
from mreps.workflows.inputs.listing import anchored
from mreps.workflows.inputs.loading import require_cases, stored_prior
from mreps.workflows.inputs.models import models_of
from mreps.workflows.segmentation import Segmentation, as_stored
from mreps.workflows.structure_sets import is_ct


@dataclass(frozen=True, eq=False)
class Anatomy:
    """A day's organs. Whatever is not known of the day is left empty."""

    boundaries: dict[str, Surface]
    models: dict[str, MRep] = field(default_factory=dict)
    failed: tuple[str, ...] = ()  # organs that must not steer
    reviewed: tuple[str, ...] = ()  # organs that a person has mended or approved
    scan: Scan | None = None
    grid: Grid | None = None
    image_digest: str = ""
    prior_digest: str | None = None
    prior_to_scan: Array | None = None


def anatomy_of(source: Any, scan: Scan | None = None) -> Anatomy:
    """Take what `warp` does for a day. `scan` is that day's image, which picks among a prior's scans."""
    source = as_stored(anchored(source))
    if isinstance(source, Prior) or (isinstance(source, Path) and kind_of(source) == "prior"):
        return _trained_on(require_cases(stored_prior(source), "stand for a day"), scan)
    models = models_of(source)
    if not isinstance(source, Segmentation):
        return Anatomy({name: model.surface for name, model in models.items()}, models)
    organs, result = source.organs, source.result
    return Anatomy(
        # Where the image's edge cuts an organ, the flat face is no boundary of it.
        {name: organ.model.surface if organ.cut else organ.surface for name, organ in organs.items()},
        models,
        tuple(name for name, organ in organs.items() if not organ.verdict.usable),
        tuple(name for name, organ in organs.items() if organ.edits),
        grid=source.grid,
        image_digest=source.image_digest,
        prior_digest=result.prior_digest,
        prior_to_scan=result.prior_to_scan,
    )


def _trained_on(prior: Prior | Outdated, scan: Scan | None) -> Anatomy:
    samples, wanted = prior.cohort.samples, scan and scan_digest(scan)
    own = [one for one in samples if one.digest == wanted] or samples
    if len(own) != 1:
        raise InputError(
            f"The prior holds {len(samples)} scans. Say which is meant by giving that training image: "
            "with --like for the fixed day, or --moving-image for the moving one."
        )
    labels = own[0].labels
    return Anatomy(
        {name: surface_of(label.mask) or label.fit.model.surface for name, label in labels.items()},
        {name: label.fit.model for name, label in labels.items()},
        image_digest=own[0].digest,
        prior_digest=prior.digest,
        prior_to_scan=own[0].prior_to_scan,
    )


def with_scan(day: Anatomy, scan: Scan, which: str) -> Anatomy:
    """Return the day with its image, unless that is plainly another's."""
    if day.image_digest and day.image_digest != scan_digest(scan):
        raise InputError(
            f"The image given for the {which} day is not the scan that its organs were found on. "
            "--like takes the fixed day's image, and --moving-image the moving day's."
        )
    for name, surface in day.boundaries.items():
        require_overlap(surface.vertices, scan.grid, f"The {which} day's {name}")
    return replace(day, scan=scan, grid=scan.grid)


def shared_organs(fixed: Anatomy, moving: Anatomy) -> list[str]:
    return [name for name in fixed.boundaries if name in moving.boundaries]


def warp_between(fixed: Anatomy, moving: Anatomy, names: Sequence[str], start: Array | None = None) -> Warp:
    """Return the warp that these organs steer. `start` is a rigid motion to go by if no prior gives one."""
    organs = [
        Organ(
            fixed.boundaries[name],
            moving.boundaries[name],
            atom_pairs(fixed.models[name], moving.models[name])
            if name in fixed.models and name in moving.models
            else None,
            name in (*fixed.reviewed, *moving.reviewed),
        )
        for name in names
    ]
    if fixed.prior_digest and fixed.prior_digest == moving.prior_digest:
        assert fixed.prior_to_scan is not None and moving.prior_to_scan is not None
        start = moving.prior_to_scan @ np.linalg.inv(fixed.prior_to_scan)
    if not (fixed.scan and moving.scan):
        return Warp.driven(organs, start)
    if start is None and fixed.scan.frame and fixed.scan.frame == moving.scan.frame:
        start = np.eye(4)
    return Warp.driven(
        organs, start, (fixed.scan.image, moving.scan.image), all(map(is_ct, (fixed.scan, moving.scan)))
    )
