"""A report as one HTML page that loads nothing and runs no script. Every name in it is escaped."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from nbfilter.evaluation import wording
from nbfilter.evaluation.plots import plots
from nbfilter.evaluation.report import Report


def page(report: Report) -> str:
    templates = Environment(
        loader=PackageLoader("nbfilter.evaluation"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return templates.get_template("report.html").render(report=report, wording=wording, plots=plots(report))
