"""Import before the fork what the children would each import later, so that they share one copy of it."""

from importlib import import_module

from nbfilter.config.settings import Config

# A command imports these only when a message needs them, and a daemon is soon sent such a message.
_READERS = (
    "nbfilter.message.attachments.process",
    "nbfilter.message.html",
    "nbfilter.tokens.anchors",
    "css_inline",
    "disarm",
    "idna.uts46data",
    "tinycss2.color4",
)


def preload(config: Config) -> None:
    names = list(_READERS)
    if config.watch:
        names.append("nbfilter.feedback.watcher")
    if any(listen.protocol == "http" for listen in config.listen):
        names.append("nbfilter.daemon.monitoring")
    for name in names:
        import_module(name)
