"""`segment`, `check` and `edit`, with the table and the page of their folder; and `review`."""

from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path

from mreps.io.files import Source, write_text
from mreps.io.stored.overview import PAGE_FILE, TABLE_FILE, rewriting
from mreps.io.tables import write_csv
from mreps.reports.results_page import results_page
from mreps.reports.verbs import then
from mreps.workflows import check as checking
from mreps.workflows import edit as editing
from mreps.workflows import segment as segmenting
from mreps.workflows.batch import Batch, log
from mreps.workflows.inputs.listing import anchored
from mreps.workflows.segmentation import Segmentation


def review(results: Source) -> Path:
    """Write `results.csv` and `results.html` for all the cases in a folder, as `segment` and `check` do.

    That is needed only after cases' folders have been moved in or out.

    Parameters
    ----------
    results
        The folder that holds a folder for each case.

    Returns
    -------
    Path
        The page.

    Examples
    --------
    >>> mreps.review("results").name
    'results.html'
    """
    return _written(anchored(results), (), {})


def _written(folder: Path, done: Iterable[str], failures: Mapping[str, str]) -> Path:
    with rewriting(folder, done, failures, partial(log.warning, "%s")) as (cases, draft):
        write_csv(draft / TABLE_FILE, [row for case in cases for row in case.rows()])
        write_text(draft / PAGE_FILE, results_page(cases))
    return folder / PAGE_FILE


def _of_batch(batch: Batch[Segmentation]) -> None:
    if folder := next(iter(batch.values())).folder:
        _written(folder.parent, batch, batch.failures | batch.gaps)


def _of_edit(done: Segmentation) -> None:
    if done.folder:
        review(done.folder.parent)


segment = then(segmenting.segment, _of_batch)
check = then(checking.check, _of_batch)
edit = then(editing.edit, _of_edit)
