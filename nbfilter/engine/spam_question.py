"""Is it spam? The model's log-odds, and what senders, corrections, padding and upstream filters add to them.

The caller holds the replica's lock. No message makes this raise.
"""

import math
import time
from typing import NamedTuple

from nbfilter.config.model import Model
from nbfilter.engine import forwarders
from nbfilter.engine.model_cache import ModelCache
from nbfilter.engine.unpadding import Unpadder
from nbfilter.entry import SPAM_ID
from nbfilter.lessons import Reading
from nbfilter.model import near_duplicates, upstream
from nbfilter.model.arithmetic import log_odds_of, logistic
from nbfilter.model.near_duplicates import COPY, Correction
from nbfilter.model.scorers import Scorer, Terms
from nbfilter.model.senders import History
from nbfilter.model.spam.evidence import Weighed
from nbfilter.model.spam.odds import Odds
from nbfilter.model.spam.scoring import SpamModel
from nbfilter.model.users import UserModel
from nbfilter.origin import Origin
from nbfilter.screening import CALLED_SPAM
from nbfilter.verdict import Cause, Decider

_JUNKED = "mail from this sender was moved to Junk"
_RESCUED = "mail from this sender was put right"
_OVERRULED = "mail from this sender was rescued from the upstream filter"
_BY_THE_MODEL = Cause()
_NO_HISTORY = History()


class SpamWorking(NamedTuple):
    """The message has this `number` among those that were `weighed`. `copied` is what it is a close copy of.

    `shifts` names each addition to the log-odds that came from no one feature, and `cause` is what had the
    last word on whether it is spam.
    """

    model: SpamModel
    odds: Odds
    weighed: Weighed
    number: int
    copied: Correction | None
    shifts: list[tuple[str, float]]
    log_odds: float
    settled: bool | None
    cause: Cause

    def terms(self, scorer: Scorer) -> Terms:
        return scorer.spam_terms(self.model, self.odds, self.weighed, self.number)


class SpamQuestion:
    """All that is the same for each of one user's messages. It holds only while the models stand still."""

    def __init__(self, cache: ModelCache, user: UserModel | None, settings: Model) -> None:
        self._cache, self._user, self._settings = cache, user, settings
        self.model = model = user.spam if user and any(user.spam.members) else cache.spam
        self.is_ready = model.is_ready()
        self._parameters = parameters = model.parameters
        # What was taught with no user is everyone's own. The user's comes first.
        self._senders, corrections = [cache.senders], [cache.corrections]
        if user and user.senders is not cache.senders:
            self._senders.insert(0, user.senders)
            corrections.insert(0, user.corrections)
        self._corrections = [book for book in corrections if not book.is_empty]
        self._odds = model.odds(sum([book.good_mail_seen(parameters.prior) for book in self._senders]))
        self._shifts = []
        if user and not model.messages[True] and user.folders.has_folders():
            # Laplace's rule of succession bounds the chance.
            self._shifts.append(("no spam has been seen", -math.log(user.folders.messages.sum() + 1)))
        self._unpadder: Unpadder | None = None

    def ask(self, reading: Reading, weighed: Weighed, number: int) -> SpamWorking:
        model, settings, edges = self.model, self._settings, weighed.vector.edges[number]
        copied = near_duplicates.copied_from(self._corrections, reading.features, edges, model)
        settled, found = self._history(reading.origin)
        if settled is None and forwarders.is_strangers_forward(self._cache, self._user, reading, edges):
            settled = self._history(forwarders.as_forwarder(reading.origin)).settled
        # Until good mail is known, the lack of any from this sender says nothing.
        settled = None if settled and not self.is_ready else settled
        shifts = [*found, *self._shifts]
        history = sum([by for _, by in shifts]) if shifts else 0.0
        log_odds = self._cache.scorer.spam_log_odds(model, self._odds, weighed, number) + history
        cause = _BY_THE_MODEL
        if copied:
            settled, reason, cause = copied.class_id == SPAM_ID, COPY, Cause(Decider.COPY, _described(copied))
        elif settled is not None:
            cause = Cause(Decider.SENDER_HISTORY, reason := _JUNKED if settled else _RESCUED)
        if settled is not None:
            goal = settings.spam_threshold if settled else 1 - settings.unsure_threshold
            shift = near_duplicates.shift(log_odds, settled, goal, self._parameters.near_duplicates)
            shifts.append((reason, shift))
            log_odds += shift
        else:
            if reading.own_text and self.is_ready and (rule := self._parameters.padding):
                self._unpadder = self._unpadder or Unpadder(model, settings, rule)
                if unpadded := self._unpadder.shift(reading, weighed, number, history, log_odds):
                    shifts.append(unpadded)
                    log_odds += unpadded[1]
            if found and _tipped(log_odds, sum([by for _, by in found]), settings):
                cause = Cause(Decider.SENDER_HISTORY, max(found, key=lambda shift: abs(shift[1]))[0])
        working = SpamWorking(model, self._odds, weighed, number, copied, shifts, log_odds, settled, cause)
        if settled is None and (reading.screening.verdict or reading.screening.failure):
            return self._with_upstream(working, reading)
        return working

    def _history(self, origin: Origin) -> History:
        """The user's own, or failing that what was taught with no user."""
        found = None
        if rule := self._parameters.senders:
            for book in self._senders:
                if found is None or found.knows_only_the_name:
                    found = book.history(origin, rule) or found
        return found or _NO_HISTORY

    def _with_upstream(self, working: SpamWorking, reading: Reading) -> SpamWorking:
        """What the filter and the verifier before us found. It can only add to the log-odds."""
        found, parameters, settings = reading.screening, self._parameters, self._settings
        is_accused = found.verdict == CALLED_SPAM
        if is_accused and any(book.overrules_upstream(reading.origin) for book in self._senders):
            if logistic(working.log_odds) >= settings.spam_threshold:
                return working
            return working._replace(cause=Cause(Decider.SENDER_HISTORY, _OVERRULED))
        records = [book.upstream for book in self._senders]
        added = dict(upstream.shifts(records, found, parameters.upstream))
        is_final = is_accused and not (
            self.is_ready and upstream.false_alarms(records) >= parameters.upstream.doubted_from
        )
        if is_final:
            shortfall = (
                log_odds_of(settings.spam_threshold) + parameters.near_duplicates.lead - working.log_odds
            )
            added[upstream.CALLED] = max(added.get(upstream.CALLED, 0.0), shortfall)
        if not added:
            return working
        shift = sum(added.values())
        cause, log_odds = working.cause, working.log_odds + shift
        if _tipped(log_odds, shift, settings) or (is_final and not self.is_ready):
            reason = max(added, key=added.__getitem__)
            cause = Cause(Decider.UPSTREAM, found.said if reason in upstream.THE_FILTERS else reason)
        return working._replace(
            shifts=[*working.shifts, *added.items()], log_odds=log_odds, settled=is_final or None, cause=cause
        )


def _tipped(log_odds: float, shift: float, settings: Model) -> bool:
    """Whether it was this part of the log-odds that took them across a threshold."""
    low, high = sorted((logistic(log_odds), logistic(log_odds - shift)))
    return low < settings.spam_threshold <= high or low < settings.unsure_threshold <= high


def _described(correction: Correction) -> str:
    """The ledger keeps no text, so the date is all by which someone can find the message."""
    dated = time.strftime(" dated %Y-%m-%d %H:%M UTC", time.gmtime(correction.sent_at))
    side = "spam" if correction.class_id == SPAM_ID else "good mail"
    return f"a message{dated if correction.sent_at else ''} that was put right as {side}"
