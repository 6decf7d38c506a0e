"""Keep results that recur from message to message, in bounded memory. Adds no failure of its own."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

_Function = TypeVar("_Function", bound=Callable[..., Any])


class _Results(dict[Any, Any]):
    """A key is the argument, or a tuple of several. When it is full it starts again."""

    def __init__(self, function: Callable[..., Any], most: int, longest: int) -> None:
        self._function, self._most, self._longest = function, most, longest

    def __missing__(self, key: Any) -> Any:
        arguments = key if type(key) is tuple else (key,)
        result = self._function(*arguments)
        if len(arguments[0]) <= self._longest:
            if len(self) >= self._most:
                self.clear()
            self[key] = result
        return result


def remembered(most: int, longest: int) -> Callable[[_Function], _Function]:
    """Keep up to `most` results, but none for a first argument over `longest`: it seldom recurs, and is big.

    The first argument is text. If there is no other, a result is recalled without a step of Python.
    """

    def decorate(function: _Function) -> _Function:
        results = _Results(function, most, longest)
        is_single = function.__code__.co_argcount == 1
        return cast(_Function, results.__getitem__ if is_single else lambda *arguments: results[arguments])

    return decorate
