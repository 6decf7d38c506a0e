"""Fixed rules by sender or List-Id. The first rule that matches, and whose class the copy can have, holds."""

from typing import Annotated

from msgspec import Meta

from nbfilter.hooks.api import Message, Section, Verdict, hook

Text = Annotated[str, Meta(min_length=1)]


class Rule(Section, frozen=True):
    label: Text
    sender: Annotated[str, Meta(pattern=r"^\S*@\S+$")] | None = None
    list_id: Text | None = None
    user: Text | None = None

    def __post_init__(self) -> None:
        if not self.sender and not self.list_id:
            raise ValueError("a rule needs a sender or a list_id")


class Settings(Section, frozen=True):
    rules: tuple[Rule, ...]


class Plugin:
    def __init__(self, settings: Settings) -> None:
        self._rules = settings.rules

    @hook
    def adjust(self, message: Message, verdict: Verdict, user: str | None) -> str | None:
        sender = next(iter(message.addresses("from")), "")
        senders = (sender, "@" + sender.rpartition("@")[2])
        # RFC 2919 section 3: the identifier follows the list's description.
        list_id = (message.ids("list-id") or [message.get("list-id")])[-1].lower()
        labels = {name.casefold(): name for name in ("unsure", *verdict.posteriors)}
        for rule in self._rules:
            if (
                (not rule.sender or rule.sender.lower() in senders)
                and (not rule.list_id or rule.list_id.lower().strip("<>") == list_id)
                and (not rule.user or rule.user.lower() == user)
                and rule.label.casefold() in labels
            ):
                return labels[rule.label.casefold()]
        return None
