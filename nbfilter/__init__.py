"""A mail filter that learns spam and folders. `Filter` is the whole API."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from nbfilter.engine.filter import Filter
    from nbfilter.errors import NBFilterError
    from nbfilter.verdict import Verdict

__all__ = ["Filter", "NBFilterError", "Verdict"]

_HOMES = {"Filter": "engine.filter", "NBFilterError": "errors", "Verdict": "verdict"}


def __getattr__(name: str) -> object:
    # Loaded on first use, so that a command which only asks the daemon never pays for numpy.
    if name not in _HOMES:
        raise AttributeError(f"module 'nbfilter' has no attribute {name!r}")
    from importlib import import_module

    return getattr(import_module(f"nbfilter.{_HOMES[name]}"), name)
