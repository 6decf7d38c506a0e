"""Verdicts and explanations from the models in memory, with the plugins called outside the replica's lock.

An owner of None is the shared model alone. A verdict that is `kept` is given its grounds, for the record.
A database that cannot be read is a StoreError.
"""

from collections.abc import Sequence

from nbfilter.config.settings import Config
from nbfilter.engine import status
from nbfilter.engine.explaining import explain
from nbfilter.engine.grounds import Weighing, grounded, weighing
from nbfilter.engine.judging import Judge, judge, judge_many
from nbfilter.engine.listed import listed
from nbfilter.engine.model_cache import ModelCache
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
    config = replica.config
    if plugins := reader.plugins:
        readings = [plugins.personalised(reading, owner, replica.database) for reading in readings]
    with replica.current(owner) as (cache, user_model):
        judges = {owner: Judge(cache, user_model, config.model)}
        found, weighed = _judged(cache, judges, readings, [owner] * len(readings), config, kept)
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
    """None for each message whose owner's models are not at hand, or whose reading would have to wait."""
    config = replica.config
    answers: list[Verdict | None] = [None] * len(mail)
    with replica.at_hand({owner for _, owner in mail}) as (cache, users):
        if not (cache and users):
            return answers
        wanted = [number for number, (_, owner) in enumerate(mail) if owner in users]
        # A user's own table is searched once for all their messages that stand together.
        wanted.sort(key=lambda number: mail[number][1] or "")
        read = _read_at_once(reader, {number: mail[number][0] for number in wanted})
        readings, owners = list(read.values()), [mail[number][1] for number in read]
        judges = {owner: Judge(cache, user_model, config.model) for owner, user_model in users.items()}
        found, weighed = _judged(cache, judges, readings, owners, config, kept)
    if kept:
        found = [grounded(*each, config) for each in zip(found, readings, weighed, strict=True)]
    for number, verdict in zip(read, found, strict=True):
        answers[number] = verdict
    return answers


def _read_at_once(reader: Reader, raws: dict[int, bytes]) -> dict[int, Reading]:
    """Less those that would have to wait."""
    waiting = may_wait.set(False)
    try:
        return dict(zip(raws, reader.read_many_for_scoring(list(raws.values())), strict=True))
    except WouldWait:
        read: dict[int, Reading] = {}
        for number, raw in raws.items() if len(raws) > 1 else ():
            read |= _read_at_once(reader, {number: raw})
        return read
    finally:
        may_wait.reset(waiting)


def _judged(
    cache: ModelCache,
    judges: dict[str | None, Judge],
    readings: Sequence[Reading],
    owners: Sequence[str | None],
    config: Config,
    kept: bool,
) -> tuple[list[Verdict], list[Weighing]]:
    found, weighed = [], []
    judgements = judge_many([judges[owner] for owner in owners], readings)
    for judgement, reading, owner in zip(judgements, readings, owners, strict=True):
        found.append(listed(cache, judgement, reading.header, owner, config))
        if kept:
            weighed.append(weighing(cache.scorer, judgement, reading, config))
    return found, weighed


def explanation(replica: Replica, reader: Reader, raw: bytes, owner: str) -> Explanation:
    tokens, raw = reader.tokens(raw), bytes(raw)
    sent = as_sent(raw)
    if plugins := reader.plugins:
        tokens.terms.extend(plugins.user_runs(plugins.header(sent), owner, replica.database))
    reading = reader.from_tokens([tokens])[0]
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
