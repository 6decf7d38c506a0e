"""Templates that escape every value, and that raise on a name that they were not given."""

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined


def templates_of(package: str) -> Environment:
    """A package's own templates, and the shared ones."""
    return Environment(
        loader=ChoiceLoader([PackageLoader(package), PackageLoader("nbfilter.pages")]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
