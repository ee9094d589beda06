"""`demo`, with its picture and its course's page."""

from mreps.reports.course_page import write_page
from mreps.reports.verbs import then
from mreps.reports.verbs.results import review
from mreps.workflows import demo as workflow
from mreps.workflows.batch import outputs


def _picture(shown: workflow.Demo) -> None:
    from mreps.reports.demo_picture import write_picture  # Matplotlib loads only after the work is done

    with outputs(shown.folder) as draft:
        write_picture(shown, draft / shown.picture.name)
    review(shown.folder / "results")
    write_page(shown.course)


demo = then(workflow.demo, _picture)
