"""Call the enabled plugins in order, and check what they answer. Only loading can raise: a ConfigError."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

from nbfilter.config.plugins import Plugins
from nbfilter.errors import ConfigError
from nbfilter.hooks.api import Notes
from nbfilter.hooks.guard import Fault, Guard
from nbfilter.hooks.loading import load
from nbfilter.hooks.message import Message
from nbfilter.message.senders import Sender
from nbfilter.verdict import HAM, SPAM, UNSURE, Cause, Decider, Verdict, certain

MOST_TERMS = 200
_LONGEST_TERM = 200
_LOADING_SECONDS = 20
_MOST_ALIAS_STEPS = 20
_MOST_REMEMBERED = 10_000


class _Plugin(NamedTuple):
    name: str
    guard: Guard
    hooks: Mapping[str, Callable[..., Any]]


class Host:
    """Unless `strict`, a plugin that cannot be loaded is logged, counted and left out."""

    def __init__(self, config: Plugins, strict: bool = True) -> None:
        self.faults: Counter[tuple[str, str]] = Counter()
        self._seconds = config.seconds
        self._plugins: list[_Plugin] = []
        self._users: dict[str, str] = {}
        for name in config.enabled:
            guard = Guard(name, self.faults)
            try:
                hooks = guard.run("loading", partial(_try_loading, name, config), _LOADING_SECONDS)
            except Fault as fault:
                hooks = str(fault)
            if not isinstance(hooks, str):
                self._plugins.append(_Plugin(name, guard, hooks))
            elif strict:
                raise ConfigError(f"the plugin {name!r} cannot be loaded: {hooks}")
            else:
                guard.fault("load", f"cannot be loaded, and is left out: {hooks}")

    def terms(
        self, hook: str, header: bytes, notes: Callable[[str], Notes] | None = None, **arguments: object
    ) -> Iterator[tuple[str, list[str]]]:
        """Each plugin's name, with its answer to `features` or `user_features`."""
        arguments["message"] = Message(header)
        for plugin in self._having(hook):
            own = {"notes": notes(plugin.name)} if notes else {}
            with suppress(Fault):
                call = partial(_terms, partial(plugin.hooks[hook], **arguments, **own))
                yield plugin.name, plugin.guard.run(hook, call, self._seconds)

    def adjusted(
        self,
        header: bytes,
        verdict: Verdict,
        user: str | None,
        sender: Sender,
        folders: Mapping[str, str | None],
    ) -> Verdict:
        """The first valid answer holds. `folders` has each class that this copy may name, and its mailbox."""
        for plugin in self._having("adjust"):
            with suppress(Fault):
                label = self._call(plugin, "adjust", header=header, verdict=verdict, user=user, sender=sender)
                if label is None:
                    continue
                if type(label) is not str or not (label == UNSURE or label in folders):
                    raise plugin.guard.fault("invalid", "named a class that this copy cannot have")
                given = _unsure(verdict) if label == UNSURE else certain(label, verdict, folders[label])
                return given._replace(cause=Cause(Decider.PLUGIN, plugin.name))
        return verdict

    def tell(self, hook: str, notes: Callable[[str], Notes] | None = None, **arguments: Any) -> None:
        for plugin in self._having(hook):
            with suppress(Fault):
                self._call(plugin, hook, **arguments, **({"notes": notes(plugin.name)} if notes else {}))

    def user(self, user: str, canonical: Callable[[str], str]) -> str:
        """Aliases are followed to their end, since a user may be passed through here a second time."""
        plugins = self._having("map_user")
        if not plugins or not user:
            return user
        if known := self._users.get(user):
            return known
        chain, sound = [user], True
        for _ in range(_MOST_ALIAS_STEPS):
            target = chain[-1]
            for plugin in plugins:
                try:
                    answer = self._call(plugin, "map_user", address=chain[-1])
                    if answer is None:
                        continue
                    if type(answer) is not str or not answer.isprintable() or not canonical(answer):
                        raise plugin.guard.fault("invalid", "mapped an address to something that is not one")
                except Fault:
                    sound = False
                else:
                    target = canonical(answer)
                    break
            if target in chain:
                # The members of a loop all stand for the same one of them.
                final = min(chain[chain.index(target) :])
                break
            chain.append(target)
        else:
            plugin.guard.fault("invalid", f"mapped an address more than {_MOST_ALIAS_STEPS} times over")
            final = user
        if sound:
            if len(self._users) >= _MOST_REMEMBERED:
                self._users.clear()
            self._users[user] = final
        return final

    def _having(self, hook: str) -> list[_Plugin]:
        return [plugin for plugin in self._plugins if hook in plugin.hooks]

    def _call(self, plugin: _Plugin, hook: str, **arguments: Any) -> object:
        if "header" in arguments:
            header = arguments.pop("header")
            arguments["message"] = None if header is None else Message(header)
        if verdict := arguments.get("verdict"):
            # A copy, as a plugin could change it even after its deadline.
            arguments["verdict"] = verdict._replace(posteriors=dict(verdict.posteriors))
        return plugin.guard.run(hook, partial(plugin.hooks[hook], **arguments), self._seconds)


def _unsure(verdict: Verdict) -> Verdict:
    """Spam that a plugin doubts gets even odds, or a rule that reads the score would still junk it."""
    if verdict.label != SPAM:
        return verdict._replace(label=UNSURE, folder=None)
    even = {HAM: 0.5, SPAM: 0.5}
    return verdict._replace(label=UNSURE, posteriors=even | certain(HAM, verdict).posteriors | even)


def _try_loading(name: str, config: Plugins) -> Mapping[str, Callable[..., Any]] | str:
    """Its hooks, or one line on why there are none."""
    try:
        return load(name, config)
    except Exception as error:
        kind = "" if isinstance(error, ConfigError | OSError | ValueError) else f"{type(error).__name__}: "
        return kind + " ".join(str(error).split())


def _terms(call: Callable[[], Any]) -> list[str]:
    """In the plugin's thread, since a generator does its work as it is read."""
    answer = call() or ()
    terms = list(islice(answer, MOST_TERMS))
    if isinstance(answer, str) or any(type(term) is not str for term in terms):
        raise TypeError("features must be a list of strings")
    return [term[:_LONGEST_TERM] for term in terms]
