"""Fixed rules by sender or List-Id. The first rule that matches, and whose class the copy can have, holds."""

from typing import Annotated

from msgspec import Meta

from nbfilter.hooks.api import Message, Section, Sender, Verdict, hook, spelled

Text = Annotated[str, Meta(min_length=1)]


class Rule(Section, frozen=True):
    label: Text
    sender: Text | None = None
    list_id: Text | None = None
    user: Text | None = None

    def __post_init__(self) -> None:
        if not self.sender and not self.list_id:
            raise ValueError("a rule needs a sender or a list_id")


class Settings(Section, frozen=True):
    rules: tuple[Rule, ...]


class Plugin:
    def __init__(self, settings: Settings) -> None:
        self._rules = [(rule, spelled(rule.sender) if rule.sender else None) for rule in settings.rules]

    @hook
    def adjust(self, message: Message, verdict: Verdict, user: str | None, sender: Sender) -> str | None:
        # RFC 2919 section 3: the identifier follows the list's description.
        list_id = (message.ids("list-id") or [message.get("list-id")])[-1].lower()
        labels = {name.casefold(): name for name in ("unsure", *verdict.posteriors)}
        for rule, entry in self._rules:
            label = labels.get(rule.label.casefold())
            if (
                label
                and (not entry or sender.claims(entry))
                and (not rule.list_id or rule.list_id.lower().strip("<>") == list_id)
                and (not rule.user or rule.user.lower() == user)
                and (not entry or label == "spam" or sender.is_believed(entry))
            ):
                return label
        return None
