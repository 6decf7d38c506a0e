"""Verdicts and explanations from the models in memory, with the plugins called outside the replica's lock.

An owner of None is the shared model alone. A database that cannot be read is a StoreError.
"""

from nbfilter.engine.explaining import explain
from nbfilter.engine.judging import judge
from nbfilter.engine.listed import listed
from nbfilter.engine.originals import as_sent
from nbfilter.engine.reader import Reader
from nbfilter.engine.replica import Replica
from nbfilter.explanation import Explanation
from nbfilter.lessons import Reading
from nbfilter.message.attachments.budget import WouldWait, may_wait
from nbfilter.message.tagging import header_end
from nbfilter.tokens.hashing import features_of
from nbfilter.tokens.naming import names_of
from nbfilter.verdict import Verdict


def verdicts(replica: Replica, reader: Reader, readings: list[Reading], owner: str | None) -> list[Verdict]:
    if plugins := reader.plugins:
        readings = [plugins.personalised(reading, owner, replica.database) for reading in readings]
    with replica.lock:
        cache, user_model = replica.current(owner)
        found = [
            listed(
                cache,
                judge(cache, user_model, reading, replica.config.model),
                reading.header,
                owner,
                replica.config,
            )
            for reading in readings
        ]
        if not plugins:
            return found
        choices = [plugins.choices(verdict, user_model) for verdict in found]
    return [
        plugins.concluded(reading.header, verdict, owner, allowed)
        for reading, verdict, allowed in zip(readings, found, choices, strict=True)
    ]


def verdict_at_once(replica: Replica, reader: Reader, raw: bytes, owner: str | None) -> Verdict | None:
    if not replica.lock.acquire(blocking=False):
        return None
    waiting = may_wait.set(False)
    try:
        if not (models := replica.at_hand(owner)):
            return None
        reading = reader.read_for_scoring(raw)
        judgement = judge(*models, reading, replica.config.model)
        return listed(models[0], judgement, reading.header, owner, replica.config)
    except WouldWait:
        return None
    finally:
        may_wait.reset(waiting)
        replica.lock.release()


def explanation(replica: Replica, reader: Reader, raw: bytes, owner: str) -> Explanation:
    tokens = reader.tokens(raw)
    if plugins := reader.plugins:
        tokens.terms.extend(plugins.user_runs(plugins.header(bytes(raw)), owner, replica.database))
    reading = Reading(
        b"", features_of(tokens), tokens.sent_at, origin=tokens.origin, own_text=tokens.own_text
    )._replace(screening=tokens.screening)
    names = names_of(tokens, reading.features)
    with replica.lock:
        cache, user_model = replica.current(owner)
        judgement, sent = judge(cache, user_model, reading, replica.config.model), as_sent(bytes(raw))
        verdict = listed(cache, judgement, sent[: header_end(sent)], owner, replica.config)
        return explain(replica.scorer, judgement, names)._replace(verdict=verdict)
