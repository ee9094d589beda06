"""`compare`, with its page."""

from mreps.reports.page import write_page
from mreps.reports.verbs import then
from mreps.workflows import compare as workflow

compare = then(workflow.compare, write_page)
