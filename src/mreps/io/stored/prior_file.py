"""`.mprior`: a trained prior in one file."""

from typing import Any

from mreps.io.files import Source
from mreps.io.stored.archive import Format, read_archive, write_archive
from mreps.segmentation.prior import Prior

PRIOR = Format("mreps prior", 1)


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
