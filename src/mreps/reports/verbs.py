"""The verbs that end with a page or a picture. Matplotlib loads only if one is to be drawn."""

from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

from mreps.workflows import compare as comparing
from mreps.workflows import demo as demonstrating
from mreps.workflows import evaluate as evaluating
from mreps.workflows.batch import outputs
from mreps.workflows.scores import Scores

P = ParamSpec("P")
T = TypeVar("T")


def _then(verb: Callable[P, T], draw: Callable[[T], None]) -> Callable[P, T]:
    @wraps(verb)
    def both(*args: P.args, **keywords: P.kwargs) -> T:
        value = verb(*args, **keywords)
        draw(value)
        return value

    return both


def _page(scores: Scores) -> None:
    if scores.table:
        from mreps.reports.page import write_page

        with outputs(scores.table.parent) as draft:
            write_page(scores, draft / f"{scores.table.stem}.html")


def _picture(shown: demonstrating.Demo) -> None:
    from mreps.reports.demo_picture import write_picture

    with outputs(shown.folder) as draft:
        write_picture(shown, draft / shown.picture.name)


evaluate = _then(evaluating.evaluate, _page)
compare = _then(comparing.compare, _page)
demo = _then(demonstrating.demo, _picture)
