"""`study`, with the page of its test."""

from mreps.reports.study_page import write_study_page
from mreps.reports.verbs import then
from mreps.workflows import study as workflow

study = then(workflow.study, write_study_page)
