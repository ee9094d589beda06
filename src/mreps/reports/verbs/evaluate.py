"""`evaluate`, with its page."""

from mreps.reports.page import write_page
from mreps.reports.verbs import then
from mreps.workflows import evaluate as workflow

evaluate = then(workflow.evaluate, write_page)
