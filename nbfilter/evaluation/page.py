"""A report as one HTML page that loads nothing and runs no script. Every name in it is escaped."""

from nbfilter.evaluation import wording
from nbfilter.evaluation.plots import plots
from nbfilter.evaluation.report import Report
from nbfilter.pages.rendering import templates_of


def page(report: Report) -> str:
    template = templates_of("nbfilter.evaluation").get_template("report.html")
    return template.render(report=report, wording=wording, plots=plots(report))
