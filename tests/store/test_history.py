"""The record of verdicts, on both kinds of database."""

import gzip
import random
import time
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest

from nbfilter.config.model import Upstream
from nbfilter.config.settings import Config, Storage
from nbfilter.delivery import Delivery
from nbfilter.engine.filter import Filter
from nbfilter.lessons import Lesson
from nbfilter.store import transfer
from nbfilter.store.history import KEPT_DAYS, Health, JunkShare, Tally
from nbfilter.store.opening import open_database
from nbfilter.store.verdict_log import MOST_SHARE, OLD_EVENTS
from nbfilter.store.verdicts import DAY, SUPERSEDED, Search
from nbfilter.verdict import Grounds, Verdict
from tests.support.letters import letter

ANN, BOB = "ann@example.org", "bob@example.org"


@pytest.fixture
def mail_filter(location):
    with Filter(location, Config(upstream=Upstream(filter="rspamd"))) as mail_filter:
        yield mail_filter


def delivery(mail_filter, raw, label, user=ANN, ago=0.0, **more):
    verdict = mail_filter.classify_for_record(raw, user)._replace(label=label)
    return Delivery(time.time() - ago, user, "milter", verdict, **more)


def made_up(ago=0.0, label="ham", user=ANN, **grounds):
    return Delivery(time.time() - ago, user, "smtp", Verdict(label, {label: 0.9}, grounds=Grounds(**grounds)))


def totals(mail_filter):
    history = mail_filter.history()
    return sum(map(Counter, history.traffic().values()), Counter()), sum(history.corrections().values())


def test_counts_add_up_by_day_and_user(mail_filter):
    history = mail_filter.history()
    for _ in range(2):
        mail_filter.record([made_up(2 * DAY, "spam"), made_up(0, "ham"), made_up(0, "unscored", BOB)])
    assert list(history.traffic(3).values()) == [{"spam": 2}, {}, {"ham": 2, "unscored": 2}]
    assert list(history.traffic(1, ANN).values()) == [{"ham": 2}]
    assert history.users() == {ANN: 4, BOB: 2}
    assert history.junk_shares() == {ANN: JunkShare(2, 0, 2, 2), BOB: JunkShare(2, 0, 0, 0)}


def test_verdicts_last_a_month_and_their_counts_three(mail_filter):
    mail_filter.record([made_up(DAY * day) for day in reversed(range(KEPT_DAYS + 20))])
    assert len(mail_filter.history().recent_verdicts(1000)) == 31
    assert b"".join(mail_filter.export_lines()).count(b'"smtp"') == 31
    assert sum(map(bool, mail_filter.history().traffic(1000).values())) == KEPT_DAYS


def test_the_oldest_verdicts_give_way_to_the_budget(tmp_path):
    budget = 3_000_000
    with Filter(tmp_path / "db", Config(storage=Storage(budget))) as mail_filter:
        empty = mail_filter.status().size
        for batch in range(10):
            mail_filter.record([made_up(sender=f"{batch}.{n}@example.com") for n in range(1000)])
        assert 0.7 < (mail_filter.status().size - empty) / (MOST_SHARE * budget) < 1.1
        found = [bool(mail_filter.history().search(Search(sender=f"{n}.999@")).verdicts) for n in (0, 9)]
        assert found == [False, True]


def test_pages_of_any_search_hold_just_what_matches(mail_filter):
    pick, history = random.Random(1), mail_filter.history()
    senders = ["a_b@x.example", "axb@x.example", "100%@y.example", "a!b@y.example", "é@z.example"]
    made = [made_up(0, user=pick.choice((ANN, BOB)), sender=pick.choice(senders)) for _ in range(60)]
    made = [each._replace(at=int(made[0].at) - pick.randrange(9)) for each in made]
    mail_filter.record(made)
    for user, text in [(None, ""), (ANN, "A_B"), (BOB, "%"), (None, "!"), (None, "É"), (None, "\0\udc80")]:
        pages = [history.search(Search(user, text), 7)]
        while pages[-1].older:
            pages.append(history.search(Search(user, text), 7, pages[-1].older))
        found = [(past.at, past.user, past.sender) for page in pages for past in page.verdicts]
        rows = [(each.at, each.user, each.verdict.grounds.sender) for each in made]
        assert sorted(found) == sorted(
            row for row in rows if user in (None, row[1]) and text.lower() in row[2]
        )
        assert [row[0] for row in found] == sorted((row[0] for row in found), reverse=True)


def test_corrections_are_counted_against_what_was_delivered(mail_filter):
    missed = [letter("spam", number) for number in range(72)]
    mail_filter.record([delivery(mail_filter, raw, "ham") for raw in missed])
    for raw in missed[:12]:
        mail_filter.learn(raw, "spam", ANN)
    assert totals(mail_filter)[1] == 12
    mail_filter.teach([Lesson(raw, "spam", ANN) for raw in missed])
    mail_filter.learn(letter("spam", 999), "ham", ANN)
    mail_filter.learn(missed[1], "receipts", BOB)
    assert totals(mail_filter) == ({"ham": 72}, 72)
    mail_filter.learn(missed[0], "ham", ANN)
    assert totals(mail_filter)[1] == len(mail_filter.history().recent_corrections(100)) == 71
    (past,) = mail_filter.history().search(Search(message_id="0@spam.example")).verdicts
    assert past.afterwards == "confirmed it as ham"


def test_a_lesson_finds_a_verdict_that_was_not_yet_written_or_had_no_message_id(mail_filter):
    late, nameless = letter("spam", 1), letter("spam", 2).replace(b"Message-ID", b"X-Other")
    waiting = [delivery(mail_filter, raw, "ham") for raw in (late, nameless)]
    mail_filter.learn(late, "spam", ANN)
    mail_filter.record(waiting)
    mail_filter.learn(b"Message-ID: <added@later.example>\n" + nameless, "spam", ANN)
    assert totals(mail_filter)[1] == 2


def test_a_message_that_is_asked_about_again_counts_once(mail_filter):
    raw = letter("ham")
    for label in ("ham", "ham", "spam", "spam"):
        mail_filter.record([delivery(mail_filter, b"Received: %r\n" % time.time() + raw, label)] * 2)
    assert totals(mail_filter)[0] == {"spam": 1}
    assert [past.fate for past in mail_filter.history().recent_verdicts()] == ["", SUPERSEDED]
    mail_filter.record([delivery(mail_filter, letter("ham", body="the same id, and other words"), "ham")])
    mail_filter.record([delivery(mail_filter, raw, "spam", BOB)])
    assert totals(mail_filter)[0] == {"spam": 2, "ham": 1}


def test_whom_the_users_sided_with(mail_filter):
    cases = [("spam", "No", "spam"), ("spam", "No", "ham"), ("spam", "No", None), ("unsure", "Yes", "bills")]
    for number, (ours, theirs, taught) in enumerate([*cases, ("spam", "Yes", None), ("ham", "No", "spam")]):
        raw = f"X-Spam-Status: {theirs}, score=-1.5\n".encode() + letter("ham", number)
        mail_filter.record([delivery(mail_filter, raw, ours)])
        mail_filter.teach([Lesson(raw, taught, ANN)])
    agreement = mail_filter.history().agreement()
    assert agreement == (Tally(1), Tally(1, 1), Tally(3, 1, 1), Tally(1, 0, 1))
    assert (agreement.sided_with_nbfilter, agreement.sided_with_upstream) == (2, 1)
    disputed = mail_filter.history().search(Search(disputed=True)).verdicts
    assert [past.upstream_score for past in disputed] == [-1.5] * 4


def test_a_heartbeat_keeps_the_last_error(mail_filter):
    history, now = mail_filter.history(), time.time()
    history.report(Health("mx", now - 999, 1, "failed", now - 999))
    assert not history.watchers()[0].alive
    history.report(Health("mx", now, 2))
    assert history.watchers() == [Health("mx", now, 2, "failed", now - 999)]


def test_removing_a_user_erases_their_history(mail_filter):
    history, now = mail_filter.history(), time.time()
    mail_filter.record([delivery(mail_filter, letter("spam"), "spam", BOB)])
    mail_filter.record([made_up(sender="friend@example.net")])
    history.report(Health("mx", now, 2, "cannot learn from '/mail/ann@example.org'", now))
    mail_filter.remove_user(ANN)
    export = b"".join(mail_filter.export_lines())
    assert b"ann@" not in export and b"friend@" not in export and b"bob@" in export


@pytest.mark.parametrize("is_export", [False, True])
def test_the_events_of_an_older_format_join_the_record(location, is_export):
    now = time.time()
    events = [(7, "verdict", now - 9, ANN, "spam", 0.99, ""), (3, "correction", now, ANN, "ham", 0.1, "spam")]
    if is_export:
        old = gzip.decompress((Path(__file__).parent / "formats/1.export.gz").read_bytes()).splitlines()
        rows = [*transfer.decoded(old), *((OLD_EVENTS, event) for event in events)]
        with Filter(location) as mail_filter:
            mail_filter.import_lines(transfer.encoded(iter(rows)))
    else:
        with closing(open_database(location)) as database, database.writing() as session:
            session.run(
                "CREATE TABLE history_events (id BIGINT, kind TEXT, happened DOUBLE PRECISION, owner TEXT,"
                " label TEXT, probability DOUBLE PRECISION, was TEXT)"
            )
            session.run_many(OLD_EVENTS.insert(), events)
            session.run(
                "UPDATE nbfilter_format SET version = 1" if database.is_remote else "PRAGMA user_version = 1"
            )
    with Filter(location) as mail_filter:
        found = mail_filter.history().recent_verdicts(2)
        assert [(past.label, past.probability, past.taught) for past in found] == [
            ("spam", None, "ham"),
            ("spam", 0.99, ""),
        ]
        assert b"history_events" not in b"".join(mail_filter.export_lines())


def test_a_lesson_that_is_taken_back_is_no_correction(mail_filter):
    def state():
        taught = [past.afterwards for past in mail_filter.history().recent_verdicts()]
        return taught[::-1], totals(mail_filter)[1], mail_filter.history().agreement(30).neither

    read, unread = mail = [b"X-Spam-Status: No, score=0\n" + letter("ham", number) for number in range(2)]
    mail_filter.record([delivery(mail_filter, raw, "ham") for raw in mail])
    mail_filter.teach([Lesson(read, "ham", ANN, hint=True)])
    before, since = state(), time.time()
    assert before[:2] == (["left it as ham", "nothing yet"], 0)
    mail_filter.teach([Lesson(raw, "spam", ANN) for raw in mail])
    junked, then = state(), time.time()
    assert junked[:2] == (["corrected it to spam"] * 2, 2)
    mail_filter.forget(unread, ANN)
    assert state()[:2] == (["corrected it to spam", "nothing yet"], 1)
    mail_filter.undo(ANN, then)
    assert state() == junked
    mail_filter.undo(ANN, since)
    assert state() == before
