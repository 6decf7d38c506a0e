"""Features for mail from someone the user has written to, and for replies to the user's own mail."""

from collections.abc import Iterator

from nbfilter.hooks.api import Message, Notes, hook

_MOST_RECIPIENTS = 100
_MOST_REFERENCES = 20


class Plugin:
    @hook
    def on_sent(self, message: Message, user: str | None, notes: Notes) -> None:
        # Spam often claims to come from its recipient, so a note to oneself makes no correspondent.
        own = {user, *message.addresses("from")}
        for address in message.addresses("to", "cc", "bcc")[:_MOST_RECIPIENTS]:
            if address not in own:
                notes.put(f"to {address}")
        for message_id in message.ids("message-id")[:1]:
            notes.put(f"id {message_id}")

    @hook
    def user_features(self, message: Message, notes: Notes) -> Iterator[str]:
        if any(notes.get(f"to {sender}") is not None for sender in message.addresses("from")[:1]):
            yield "written-to"
        parents = message.ids("in-reply-to")[:1] + message.ids("references")[-_MOST_REFERENCES:]
        if any(notes.get(f"id {parent}") is not None for parent in parents):
            yield "reply-to-own"
