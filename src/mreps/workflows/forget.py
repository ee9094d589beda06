"""The verb `forget`: take one scan out of a prior."""

from typing import Any

from mreps.base.errors import InputError
from mreps.base.parallel import Jobs, running
from mreps.base.progress import Progress, silent
from mreps.io.files import Source
from mreps.io.images.scans import read_scan
from mreps.io.stored.prior_file import write_prior
from mreps.segmentation.prior import Prior
from mreps.training.update import remove_case
from mreps.workflows.inputs.listing import anchored
from mreps.workflows.inputs.loading import load_prior
from mreps.workflows.train import prior_target


def forget(
    prior: Prior | Source,
    image: Any = None,
    *,
    number: int | None = None,
    out: Source | None = None,
    series: str | None = None,
    jobs: Jobs = None,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> Prior:
    """Return the prior without this scan, or without its `number`th, from 1; and write it to `out`."""
    earlier = load_prior(prior)
    count = len(earlier.cohort.samples)
    if (image is None) == (number is None):
        raise InputError("Say which scan to take out: give its image or its --number, and not both.")
    if number is not None and not 1 <= number <= count:
        raise InputError(f"The prior has no scan {number}. Give a number from 1 to {count}.")
    which = read_scan(anchored(image), series=series) if number is None else number - 1
    target = prior_target(out)
    with running(jobs, scheduler, progress) as (executor, progress):
        smaller = remove_case(earlier, which, executor=executor, progress=progress)
    if target:
        write_prior(target, smaller)
    return smaller
