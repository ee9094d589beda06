"""The verb `study`: the shapes of a population in numbers, how groups differ, and random shapes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from mreps.base.errors import InputError
from mreps.base.progress import Progress, silent, tracked
from mreps.imaging.surface import Surface
from mreps.io.covariates import Sheet, read_covariates
from mreps.io.files import Source
from mreps.io.meshes import write_surface
from mreps.io.names import kind_of, safe_name
from mreps.io.stored.mrep_file import write_mrep
from mreps.io.tables import write_csv
from mreps.medial.mrep import MRep
from mreps.segmentation.prior import Prior
from mreps.shape.differences import Difference, Samples
from mreps.shape.regression import Design
from mreps.shape.studies import Study, mixture
from mreps.workflows.batch import log, output_folder, outputs
from mreps.workflows.cohorts import cases_of, fits_of
from mreps.workflows.inputs.listing import anchored
from mreps.workflows.inputs.loading import stored_prior
from mreps.workflows.inputs.models import chosen_names, models_of, mrep_files, warn_of_groups
from mreps.workflows.inputs.organs import OrganNames
from mreps.workflows.segmentation import Models, Segmentation, as_stored


@dataclass(frozen=True, eq=False)
class Shapes:
    """The rows of `cases.csv` and `modes.csv`, the random shapes, and what a test found."""

    cases: list[dict[str, Any]]
    modes: list[dict[str, Any]]
    samples: dict[str, list[MRep]]
    differences: dict[str, dict[str, Difference]] = field(default_factory=dict)  # by organ, then by term
    folder: Path | None = None

    @property
    def tests(self) -> list[dict[str, Any]]:
        """The rows of `tests.csv`."""
        return [
            {"organ": organ, "term": term, **row}
            for organ, terms in self.differences.items()
            for term, found in terms.items()
            for row in found.rows()
        ]


def study(
    source: Prior | Source | Mapping[str, Models],
    organs: OrganNames = (),
    *,
    out: Source | None = None,
    covariates: Source | Mapping[str, Mapping[str, str | float]] | None = None,
    test: str | None = None,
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
        A folder for `cases.csv`, `modes.csv` and `samples/`; with a test also `tests.csv`, `tests.html`
        and `maps/`.
    covariates
        A CSV file with a row for each case, or {case: {column: value}}.
    test
        The columns to test, each with the others held fixed: "group + age".
    samples
        How many random legal shapes of each organ to draw.
    seed
        Of those shapes, and of the test's permutations.
    progress
        Called with the share done and a message. It may raise `Cancelled`.

    Returns
    -------
    Shapes
        Each case's volume, thickness and mode scores; each mode's worth; the samples; and the test's results.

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
    designs = _designs(covariates, test, {o: [case for case in cases if o in cases[case]] for o in names})
    shapes = Shapes([], [], {}, {}, None if out is None else output_folder(out))
    for organ in tracked(names, len(names), progress, "Studying the shapes"):
        having = {case: models[organ] for case, models in cases.items() if organ in models}
        found, rng = Study.of(list(having.values())), np.random.default_rng(seed)
        groups = found.groups()
        smaller = np.zeros(len(having), bool) if groups is None else groups.smaller
        boundaries = [_boundary(population[case], organ) for case in having]
        for case, row, second in zip(having, found.case_rows(boundaries), smaller, strict=True):
            shapes.cases.append({"case": case, "organ": organ, "group": 1 + int(second), **row})
        shapes.modes.extend({"organ": organ, **row} for row in found.mode_rows())
        shape = mixture(found.models) if samples else found.shape
        shapes.samples[organ] = [shape.sample(rng) for _ in range(samples)]
        warn_of_groups(organ, having.values())
        if design := designs.get(organ):
            measured = Samples.of(list(having.values()), boundaries)
            shapes.differences[organ] = {
                term.name: measured.difference(design, term, seed) for term in design.terms
            }
    if shapes.folder:
        with outputs(shapes.folder) as draft:
            _write(draft, shapes)
    return shapes


def _write(folder: Path, shapes: Shapes) -> None:
    write_csv(folder / "cases.csv", shapes.cases)
    write_csv(folder / "modes.csv", shapes.modes)
    for organ, models in shapes.samples.items():
        for number, model in enumerate(models, 1):
            stem = folder / "samples" / f"{safe_name(organ)}-{number:03}"
            write_mrep(f"{stem}.mrep.json", model, organ)
            write_surface(f"{stem}.vtp", model.surface)
    if shapes.differences:
        write_csv(folder / "tests.csv", shapes.tests)
    for organ, terms in shapes.differences.items():
        for term, found in terms.items():
            write_surface(
                folder / "maps" / f"{safe_name(f'{organ}.{term}')}.vtp", found.surface, found.arrays()
            )


def _designs(
    covariates: Source | Mapping[str, Mapping[str, str | float]] | None,
    test: str | None,
    having: Mapping[str, Sequence[str]],
) -> dict[str, Design]:
    """Return each organ's design, for the cases that have it."""
    if covariates is None and test is None:
        return {}
    terms = [term.strip() for term in (test or "").split("+")]
    if covariates is None or not all(terms):
        raise InputError('A test needs both the covariates and the columns to test, such as "group + age".')
    cases, note = list({case: None for some in having.values() for case in some}), partial(log.warning, "%s")
    if isinstance(covariates, Mapping):
        sheet = Sheet.of(covariates, terms, cases, note)
    else:
        sheet = read_covariates(anchored(covariates), terms, cases, note)
    designs = {}
    for organ, some in having.items():
        try:
            designs[organ] = Design.of(sheet.values(some))
        except InputError as error:
            raise InputError(f"{organ}: {error}") from None
    return designs


def _boundary(case: object, organ: str) -> Surface | None:
    """Return a segmentation's boundary, which is more than its m-rep's."""
    return case.organs[organ].surface if isinstance(case, Segmentation) else None


def _population(source: Any) -> dict[str, Any]:
    """Return each case's segmentation, or whatever else holds its m-reps."""
    if isinstance(source, Mapping):
        return {case: as_stored(value) for case, value in source.items()}
    if isinstance(source, Prior) or kind_of(source) == "prior":
        return fits_of(cases_of(stored_prior(source)))
    folders = [path for path in sorted(source.glob("[!.]*")) if path.is_dir() and mrep_files(path)]
    if not folders:
        raise InputError(
            f"{source} holds no cases with m-reps. Give a prior, or the --out of fit or segment."
        )
    return {folder.name: as_stored(folder) for folder in folders}
