"""Verdicts and explanations from the models in memory, with the plugins called outside the replica's lock.

An owner of None is the shared model alone. A verdict that is `kept` is given its grounds, for the record.
A database that cannot be read is a StoreError.
"""

from nbfilter.engine import status
from nbfilter.engine.explaining import explain
from nbfilter.engine.grounds import grounded, weighing
from nbfilter.engine.judging import judge
from nbfilter.engine.listed import listed
from nbfilter.engine.originals import as_sent, identities_of
from nbfilter.engine.reader import Reader
from nbfilter.engine.replica import Replica
from nbfilter.explanation import Explanation
from nbfilter.lessons import Reading
from nbfilter.message.attachments.budget import WouldWait, may_wait
from nbfilter.store.history import History
from nbfilter.tokens.naming import names_of
from nbfilter.verdict import Verdict


def verdicts(
    replica: Replica, reader: Reader, readings: list[Reading], owner: str | None, kept: bool = False
) -> list[Verdict]:
    config, found, weighed = replica.config, [], []
    if plugins := reader.plugins:
        readings = [plugins.personalised(reading, owner, replica.database) for reading in readings]
    with replica.current(owner) as (cache, user_model):
        for reading in readings:
            judgement = judge(cache, user_model, reading, config.model)
            found.append(listed(cache, judgement, reading.header, owner, config))
            if kept:
                weighed.append(weighing(replica.scorer, judgement, reading.features))
        choices = [plugins.choices(verdict, user_model) for verdict in found] if plugins else []
    if plugins:
        found = [
            plugins.concluded(reading.header, verdict, owner, allowed)
            for reading, verdict, allowed in zip(readings, found, choices, strict=True)
        ]
    return [grounded(*each, config) for each in zip(found, readings, weighed, strict=True)] if kept else found


def verdicts_at_once(
    replica: Replica, reader: Reader, mail: list[tuple[bytes, str | None]], kept: bool
) -> list[Verdict | None]:
    return [_verdict_at_once(replica, reader, raw, owner, kept) for raw, owner in mail]


def _verdict_at_once(
    replica: Replica, reader: Reader, raw: bytes, owner: str | None, kept: bool = False
) -> Verdict | None:
    if not (models := replica.at_hand(owner)):
        return None
    waiting = may_wait.set(False)
    try:
        reading, config = reader.read_for_scoring(raw), replica.config
        judgement = judge(*models, reading, config.model)
        verdict = listed(models[0], judgement, reading.header, owner, config)
        if not kept:
            return verdict
        return grounded(verdict, reading, weighing(replica.scorer, judgement, reading.features), config)
    except WouldWait:
        return None
    finally:
        may_wait.reset(waiting)
        replica.put_back(models[1])


def explanation(replica: Replica, reader: Reader, raw: bytes, owner: str) -> Explanation:
    tokens, raw = reader.tokens(raw), bytes(raw)
    sent = as_sent(raw)
    if plugins := reader.plugins:
        tokens.terms.extend(plugins.user_runs(plugins.header(sent), owner, replica.database))
    reading = reader.from_tokens(raw, tokens)
    names = names_of(tokens, reading.features)
    with replica.current(owner) as (cache, user_model):
        judgement = judge(cache, user_model, reading, replica.config.model)
        verdict = listed(cache, judgement, reading.header, owner, replica.config)
        questions = explain(replica.scorer, judgement, names).questions
        choices = plugins.choices(verdict, user_model) if plugins else {}
    if plugins:
        verdict = plugins.concluded(reading.header, verdict, owner, choices, tell=False)
    own, of_file = identities_of(raw, sent)
    taught = status.label_of(replica, owner, reading._replace(identity=own, file_identity=of_file))
    with replica.reading() as ledger:
        own_model = bool(owner) and ledger.has_lessons_of(owner)
    is_known = own_model or not owner or History(replica.database).has_had_mail(owner)
    return Explanation(verdict, questions, owner, own_model, is_known, taught)
