"""The verb `study`: the shapes of a population in numbers, and random shapes like them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from mreps.base.errors import InputError
from mreps.base.progress import Progress, silent, tracked
from mreps.io.files import Source
from mreps.io.meshes import write_surface
from mreps.io.names import kind_of, safe_name
from mreps.io.stored.mrep_file import write_mrep
from mreps.io.tables import write_csv
from mreps.medial.mrep import MRep
from mreps.segmentation.prior import Prior
from mreps.shape.studies import Study
from mreps.workflows.batch import output_folder, outputs
from mreps.workflows.cohorts import cases_of, fits_of
from mreps.workflows.inputs.listing import anchored
from mreps.workflows.inputs.loading import load_prior
from mreps.workflows.inputs.models import chosen_names, models_of, mrep_files, warn_of_groups
from mreps.workflows.inputs.organs import OrganNames
from mreps.workflows.segmentation import Models, Segmentation, as_stored


@dataclass(frozen=True, eq=False)
class Shapes:
    """The rows of `cases.csv` and `modes.csv`, and the random shapes."""

    cases: list[dict[str, Any]]
    modes: list[dict[str, Any]]
    samples: dict[str, list[MRep]]


def study(
    source: Prior | Source | Mapping[str, Models],
    organs: OrganNames = (),
    *,
    out: Source | None = None,
    samples: int = 0,
    seed: int = 0,
    progress: Progress = silent,
) -> Shapes:
    """Measure the shapes of a population, with position and orientation taken out and size kept.

    Parameters
    ----------
    source
        A prior, or what `fit` or `segment` returned or wrote to a folder.
    organs
        Only these organs.
    out
        A folder for `cases.csv`, `modes.csv` and `samples/`.
    samples
        How many random legal shapes of each organ to draw.
    seed
        Of those shapes.
    progress
        Called with the share done and a message. It may raise `Cancelled`.

    Returns
    -------
    Shapes
        Each case's volume, thickness and mode scores; each mode's worth; and the samples.

    Examples
    --------
    >>> shapes = mreps.study("pelvis.mprior", "bladder", samples=2)
    >>> shapes.cases[0]["volume_ml"] > 50, len(shapes.samples["bladder"])
    (True, 2)
    """
    if min(samples, seed) < 0:
        raise InputError("The number of samples and the seed cannot be negative.")
    population = _population(anchored(source))
    cases = {case: models_of(value) for case, value in population.items()}
    names = chosen_names(organs, {name: None for models in cases.values() for name in models}, "population")
    folder, shapes = None if out is None else output_folder(out), Shapes([], [], {})
    for organ in tracked(names, len(names), progress, "Studying the shapes"):
        having = {case: models[organ] for case, models in cases.items() if organ in models}
        found, rng = Study.of(list(having.values())), np.random.default_rng(seed)
        groups = found.groups()
        smaller = np.zeros(len(having), bool) if groups is None else groups.smaller
        for case, row, second in zip(having, found.case_rows(), smaller, strict=True):
            if isinstance(value := population[case], Segmentation):  # its boundary is more than its m-rep's
                row["volume_ml"] = value.organs[organ].surface.volume_mm3 / 1000
            shapes.cases.append({"case": case, "organ": organ, "group": 1 + int(second), **row})
        shapes.modes.extend({"organ": organ, **row} for row in found.mode_rows())
        shapes.samples[organ] = [found.shape.sample(rng) for _ in range(samples)]
        warn_of_groups(organ, having.values())
    if folder:
        with outputs(folder) as draft:
            write_csv(draft / "cases.csv", shapes.cases)
            write_csv(draft / "modes.csv", shapes.modes)
            for organ, models in shapes.samples.items():
                for number, model in enumerate(models, 1):
                    stem = draft / "samples" / f"{safe_name(organ)}-{number:03}"
                    write_mrep(f"{stem}.mrep.json", model, organ)
                    write_surface(f"{stem}.vtp", model.surface)
    return shapes


def _population(source: Any) -> dict[str, Any]:
    """Return each case's segmentation, or whatever else holds its m-reps."""
    if isinstance(source, Mapping):
        return {case: as_stored(value) for case, value in source.items()}
    if isinstance(source, Prior) or kind_of(source) == "prior":
        return fits_of(cases_of(load_prior(source)))
    folders = [path for path in sorted(source.glob("[!.]*")) if path.is_dir() and mrep_files(path)]
    if not folders:
        raise InputError(
            f"{source} holds no cases with m-reps. Give a prior, or the --out of fit or segment."
        )
    return {folder.name: as_stored(folder) for folder in folders}
