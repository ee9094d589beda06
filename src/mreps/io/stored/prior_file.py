"""`.mprior`, a trained prior in one file; and the fitted cases that a saved scene keeps."""

from dataclasses import dataclass
from typing import Any

from mreps.io.files import Source
from mreps.io.stored.archive import Format, read_archive, write_archive
from mreps.io.stored.codec import Vocabulary, Word
from mreps.io.stored.vocabulary import CASES, FITS, GEOMETRY, LEARNED
from mreps.segmentation.cohort import Cohort
from mreps.segmentation.prior import Prior


@dataclass(frozen=True, eq=False)
class FittedCases:
    """Training cases, aligned and fitted, from which a prior is built."""

    cohort: Cohort
    names: tuple[str, ...]  # of its samples
    notes: dict[str, tuple[str, ...]]
    failures: dict[str, str]  # why each of the other cases could not be used


_COHORT = (*GEOMETRY, *FITS, *CASES)
PRIOR = Format("mreps prior", 2, Vocabulary(*_COHORT, *LEARNED))
FITTED = Format(
    "mreps fitted cases",
    2,
    Vocabulary(*_COHORT, Word.of("fitted cases", FittedCases, "cohort", "names", "notes", "failures")),
)


def read_prior(source: Source) -> Prior:
    return read_archive(source, Prior, PRIOR)


def read_prior_without_cases(source: Source) -> Prior:
    """Read all that segmenting and editing need. The training cases are most of the file."""

    def pruned(tree: Any) -> Any:
        return tree | {"cohort": tree["cohort"] | {"samples": []}}

    return read_archive(source, Prior, PRIOR, pruned)


def write_prior(target: Source, prior: Prior) -> None:
    """Write the prior; an earlier file of that name survives if this fails."""
    write_archive(target, prior, PRIOR)


def read_fitted(source: Source) -> FittedCases:
    return read_archive(source, FittedCases, FITTED)


def write_fitted(target: Source, fitted: FittedCases) -> None:
    write_archive(target, fitted, FITTED)
