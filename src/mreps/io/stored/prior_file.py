"""`.mprior`, a trained prior in one file; and the fitted cases that a saved scene keeps."""

from dataclasses import dataclass, replace

from mreps.base.errors import InputError
from mreps.base.executor import Executor
from mreps.base.progress import Progress
from mreps.io.files import Source
from mreps.io.stored.archive import Format, read_archive, write_archive
from mreps.io.stored.codec import TAG, Tree, Vocabulary, Word
from mreps.io.stored.upgrades import priors_1
from mreps.io.stored.vocabulary import CASES, FITS, GEOMETRY, LEARNED
from mreps.radiotherapy.structures import StructureSet
from mreps.segmentation.cohort import Cohort
from mreps.segmentation.prior import Prior
from mreps.training.build import Pool, build_prior


@dataclass(frozen=True, eq=False)
class FittedCases:
    """Training cases, aligned and fitted, from which a prior is built."""

    cohort: Cohort
    names: tuple[str, ...]  # of its samples
    notes: dict[str, tuple[str, ...]]
    failures: dict[str, str]  # why each of the other cases could not be used
    plan: StructureSet | None = None  # if the case is one scan with its whole structure set


@dataclass(frozen=True, eq=False)
class Outdated:
    """What is left of a prior that an earlier version trained. It is never written."""

    cohort: Cohort
    pool: Pool
    digest: str

    def retrained(self, executor: Executor, progress: Progress) -> Prior:
        prior = build_prior(self.cohort, pool=self.pool, executor=executor, progress=progress)
        return replace(prior, digest=self.digest)


_COHORT = (*GEOMETRY, *FITS, *CASES)
PRIOR = Format(
    "mreps prior",
    2,
    Vocabulary(*_COHORT, *LEARNED, Word.of("outdated prior", Outdated, "cohort", "pool", "digest")),
    (priors_1.prior,),
)
FITTED = Format(
    "mreps fitted cases",
    2,
    Vocabulary(
        *_COHORT,
        Word.of("fitted cases", FittedCases, "cohort", "names", "notes", "failures", "plan").sparing("plan"),
    ),
    (priors_1.fitted_cases,),
)


def read_prior(source: Source, *, cases: bool = True) -> Prior | Outdated:
    """Read a prior. Its `cases` are most of the file, and segmenting needs them only if it is outdated."""

    def pruned(tree: Tree) -> Tree:
        return tree if cases or tree[TAG] != "prior" else tree | {"cohort": tree["cohort"] | {"samples": []}}

    found = read_archive(source, object, PRIOR, pruned)
    if not isinstance(found, Prior | Outdated):
        raise InputError(f"{source} is damaged: it holds no prior. Copy it again.")
    return found


def write_prior(target: Source, prior: Prior) -> None:
    """Write the prior; an earlier file of that name survives if this fails."""
    write_archive(target, prior, PRIOR)


def read_fitted(source: Source) -> FittedCases:
    return read_archive(source, FittedCases, FITTED)


def write_fitted(target: Source, fitted: FittedCases) -> None:
    write_archive(target, fitted, FITTED)
