"""Filters with plugins enabled."""

from nbfilter.config.plugins import Plugins
from nbfilter.config.settings import Config
from nbfilter.engine.filter import Filter

ANN = "ann@example.org"


def config_with(folder, seconds=20, **settings):
    plugins = Plugins(tuple(settings), str(folder), seconds, settings)
    return Config(database=str(folder / "model.db"), plugins=plugins)


def filter_with(folder, **settings):
    config = config_with(folder, **settings)
    return Filter(config.database, config)


def write_plugin(folder, name, *methods):
    body = "".join(f"    @hook\n    def {method}\n" for method in methods)
    (folder / f"{name}.py").write_text(
        f"import threading\nfrom nbfilter.hooks.api import hook\nheard, gate = [], threading.Event()\n"
        f"class Plugin:\n{body}"
    )
