"""What needs the postmaster's attention, as far as the history shows it. Nothing here raises."""

import math
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple
from urllib.parse import urlencode

from nbfilter.feedback.watcher import RESCAN_SECONDS
from nbfilter.store.history import Health, JunkShare
from nbfilter.store.verdicts import DAY
from nbfilter.verdict import SPAM

# A mailbox that still fails is tried again within RESCAN_SECONDS, so an older error is over.
_CURRENT_SECONDS = 2 * RESCAN_SECONDS
# Today and yesterday, since today alone has too little mail in the morning.
LATELY_DAYS = 2
# A smaller rise in the share is not worth a look, however sure it is.
_LEAST_RISE = 0.2
# In standard errors. Chance then flags fewer than 1 in 1,000 steady users, which a test checks.
_LEAST_SURPRISE = 4.0
# On a day off the share rises only because good mail stops, so spam a day must have grown too.
_LEAST_GROWTH = 1.25
# Standard errors mean little for a few messages.
_LEAST_SPAM = 8
_MOST_NAMED = 5


class Alert(NamedTuple):
    """`mend` says what to do, with commands and settings between backticks. `link` is a page of ours."""

    title: str
    text: str
    mend: str
    link: str = ""


def of_watchers(watchers: Sequence[Health], is_wanted: bool) -> Iterator[Alert]:
    """`is_wanted` says that the config names mailboxes, and so that silence is a fault."""
    if is_wanted and watchers and not any(watcher.alive for watcher in watchers):
        yield Alert("The watcher is silent", "Moving mail teaches nothing.", "See the daemon's log.")
    for watcher in watchers:
        if watcher.alive and watcher.error and time.time() - watcher.error_at < _CURRENT_SECONDS:
            yield Alert(
                "The watcher has just failed", watcher.error, "It will try again. Run `nbfilter doctor`."
            )


def of_junk(shares: Mapping[str, JunkShare], days: int, now: float) -> Iterator[Alert]:
    """`shares` cover `days` days, of which LATELY_DAYS are late. Those with the most spam are named."""
    span = (LATELY_DAYS - 1 + now % DAY / DAY) / (days - LATELY_DAYS)
    jumped = [(user, share) for user, share in shares.items() if _has_jumped(share, span)]
    jumped.sort(key=lambda each: -each[1].spam)
    for user, (messages, spam, earlier_messages, earlier_spam) in jumped[:_MOST_NAMED]:
        yield Alert(
            "A user's share of Junk has jumped",
            f"{spam:,} of {messages:,} messages for {user or 'no user'} since yesterday were called spam"
            f" ({spam / messages:.0%}), against {earlier_spam / earlier_messages:.0%} before.",
            "If good mail is among them, `nbfilter undo` takes back the lessons that misled it.",
            "search?" + urlencode({"user": user, "class": SPAM}),
        )
    if more := len(jumped[_MOST_NAMED:]):
        yield Alert(
            "More users' shares of Junk have jumped",
            f"Not named above: {more:,}.",
            "Look for a wave of spam, or a lesson or sender list that reaches everyone.",
            "search?" + urlencode({"class": SPAM}),
        )


def _has_jumped(share: JunkShare, span: float) -> bool:
    """A test of two proportions. `span` is the late time's length as a part of the earlier time's."""
    messages, spam, earlier_messages, earlier_spam = share
    if not (messages and earlier_messages) or spam < _LEAST_GROWTH * earlier_spam * span:
        return False
    rise = spam / messages - earlier_spam / earlier_messages
    pooled = (spam + earlier_spam) / (messages + earlier_messages)
    error = math.sqrt(pooled * (1 - pooled) * (1 / messages + 1 / earlier_messages))
    return spam >= _LEAST_SPAM and rise >= max(_LEAST_RISE, _LEAST_SURPRISE * error)
