"""`course`, with its page."""

from mreps.reports.course_page import write_page
from mreps.reports.verbs import then
from mreps.workflows import course as workflow

course = then(workflow.course, write_page)
