"""What the filter and the verifier upstream count for, and what is said to have decided each verdict."""

import random

import pytest

from nbfilter import Filter
from nbfilter.config.model import Upstream
from nbfilter.config.settings import Config
from nbfilter.lessons import Lesson
from nbfilter.mailboxes.verdict_fields import called_spam
from nbfilter.message.upstream import upstream_verdict
from nbfilter.screening import CALLED_SPAM, DMARC_FAILED
from nbfilter.verdict import Cause, Decider
from tests.support.letters import letter, text, train

RSPAMD = Upstream(filter="rspamd", authserv_id="mx.example.org")
YES, NO = b"X-Spam-Status: Yes, score=6.5\n", b"X-Spam-Status: No, score=0.1\n"
NEARLY = b"X-Spam-Status: No, score=4.5\n"
FAILS = b"Authentication-Results: mx.example.org;\n\tdmarc=fail header.from=ham.example\n"
PASSES = b"Authentication-Results: mx.example.org; spf=pass (a; dkim=fail)\n"
ELSEWHERE = b"Received: from out.example.net (out.example.net [203.0.113.5]) by mx.example.org with ESMTP\n"
ANN = "ann@example.org"


def behind(location=":memory:"):
    return Filter(location, Config(database=str(location), upstream=RSPAMD))


def stranger(topic, number):
    return letter(topic, number).replace(b"From: sender", b"From: stranger%d." % number)


def added(model, fields, user=ANN):
    """To the log-odds of spam."""
    raw = stranger("ham", 900)
    with_them, without = (model.explain(each, user).questions[0].score for each in (fields + raw, raw))
    return round(with_them - without, 6)


@pytest.mark.parametrize(
    ("header", "verdict"),
    [
        (b"", None),
        (b"X-Spam-Flag: YES\n", None),
        (b"Subject: x\n X-Spam-Status: Yes\n", None),
        (b"X-Spam-Status: Yesterday\n", None),
        (b"X-Spam-Status: No, score=-1.25 required=5.0\n", (False, -1.25)),
        (b"x-spam-status:\r\n\tYES, hits=12\r\n", (True, 12)),
        (b"X-Spam-Status: Yes, score=nan\n", (True, None)),
        (b"X-Spamd-Result: default: False [7.10 / 15.00];\nX-Spam: Yes\n", (True, 7.1)),
        (b"X-Rspamd-Action: greylist\n", (False, None)),
        (b"X-Rspamd-Action: add header\n", (True, None)),
        (NO + YES + NO, (True, 6.5)),
    ],
)
def test_reading_a_verdict(header, verdict):
    raw = header + b"From: a@example.org\n\n" + YES
    assert upstream_verdict(raw, RSPAMD) == verdict
    assert upstream_verdict(raw, Upstream()) is None
    # Otherwise the watcher would take the filter's own filing for a lesson.
    assert called_spam(header) or not (verdict and verdict[0])


def test_a_rescue_lasts_and_is_for_that_sender_route_and_user():
    with behind() as model:
        verdict = model.classify(YES + letter("ham", 0), ANN)
        assert (verdict.label, verdict.cause) == ("spam", Cause(Decider.UPSTREAM, "rspamd, score 6.5"))
        model.learn(YES + letter("ham", 0), "ham", ANN)
        train(model, each=6)
        model.teach(Lesson(YES + letter("ham", number), "ham", ANN, hint=True) for number in (7, 14, 21))
        later = YES + letter("ham", 28)
        verdict = model.classify(later, ANN)
        assert (verdict.label, verdict.cause.by) == ("ham", Decider.SENDER_HISTORY)
        others = [(ELSEWHERE + later, ANN), (YES + letter("ham", 29), ANN), (later, "bob@example.org")]
        assert [model.classify(*each).label for each in others] == ["spam"] * 3
        model.learn(letter("spam", 35).replace(b"spam.example", b"ham.example"), "spam", ANN)
        assert model.classify(later, ANN).label == "spam"


def test_a_filter_that_accuses_good_mail_loses_weight():
    with behind() as model:
        train(model, each=10, user=ANN)
        weights = []
        for number in range(100, 112):
            weights.append(added(model, YES))
            model.learn(YES + stranger("ham", number), "ham", ANN)
        assert weights[2:] == sorted(set(weights[2:]), reverse=True) and weights[-1] > 0
        assert model.classify(YES + stranger("ham", 900), ANN).label != "spam"


@pytest.mark.parametrize(("sign", "usual"), [(NEARLY, NO), (FAILS, PASSES)])
def test_a_sign_weighs_what_the_lessons_show_and_never_clears(sign, usual):
    with behind() as model:
        assert added(model, sign) == 0
        for number in range(10):
            for user, spam, ham in ((ANN, sign, usual), ("bob", usual, sign)):
                model.teach([Lesson(spam + letter("spam", number), "spam", user)])
                model.teach([Lesson(ham + letter("ham", number), "ham", user)])
        assert added(model, sign) > 0.2
        assert added(model, usual + sign) == added(model, sign + usual) == added(model, sign)
        assert added(model, usual) == added(model, sign, "bob") == added(model, usual, "bob") == 0
        assert added(model, FAILS.replace(b"mx.", b"other.")) == 0


def test_with_no_filter_set_the_fields_change_nothing():
    with Filter(":memory:") as plain, Filter(":memory:") as marked:
        train(plain, each=6)
        for number in range(6):
            marked.learn(YES + letter("spam", number), "spam")
            marked.learn(NO + letter("ham", number), "ham")
        assert marked.classify(YES + letter("ham", 900)) == plain.classify(letter("ham", 900))


def test_forgetting_reopening_and_rebuilding_are_exact(location):
    pick, fields = random.Random(1), (YES, NO, NEARLY, NEARLY + FAILS, NO + PASSES, b"")
    topics = pick.choices(("ham", "spam"), k=40)
    lessons = [Lesson(pick.choice(fields) + letter(topic, n), topic, ANN) for n, topic in enumerate(topics)]
    kept = lessons[::2] + lessons[1:20:2]
    kept.sort(key=lessons.index)

    def verdicts(model):
        return [model.classify(each + letter("ham", n), ANN) for each in fields for n in range(900, 907)]

    with behind() as fresh, behind(location) as model:
        fresh.teach(kept)
        model.teach(lessons)
        model.teach(lesson._replace(label=None) for lesson in lessons if lesson not in kept)
        assert [added(model, each) for each in fields[1:]] == [added(fresh, each) for each in fields[1:]]
        with behind(location) as reopened:
            assert verdicts(reopened) == verdicts(model)
        model.rebuild()
        assert verdicts(model) == verdicts(fresh) and model.verify() == []


def test_each_way_of_deciding_is_named():
    with Filter(":memory:") as model:
        assert model.classify(letter("ham", 900), ANN).cause == Cause(Decider.TOO_LITTLE_LEARNED)
        train(model, each=10)
        assert model.classify(stranger("spam", 900), ANN).cause == Cause(Decider.MODEL)
        junked = stranger("ham", 50)
        model.learn(junked, "spam", ANN)
        assert model.classify(junked + b"Thanks\n", ANN).cause == Cause(
            Decider.COPY, "a message dated 2023-11-17 00:13 UTC that was put right as spam"
        )
        another = junked.replace(text("ham", 50).encode(), text("ham", 51).encode())
        assert model.classify(another, ANN).cause == Cause(
            Decider.SENDER_HISTORY, "mail from this sender was moved to Junk"
        )


def test_a_forged_class_does_not_hide_the_hops_above_it():
    with Filter(":memory:") as model:
        train(model, each=6)
        raw = letter("ham", 900)
        forged, honest = ELSEWHERE + b"X-NBFilter-Class: ham\n" + raw, model.classify(ELSEWHERE + raw)
        assert honest != model.classify(raw)
        assert model.classify(forged) == model.classify_many([forged])[0] == honest
        assert model.explain(forged).verdict == honest


def test_a_failure_is_found_inside_spamassassins_wrapper():
    inner = FAILS + letter("ham", 0)
    outer = (
        b"Received: from localhost by mx.example.org with SpamAssassin (version 4.0.1)\n"
        + b"".join(line for line in inner.splitlines(True) if line.startswith((b"From:", b"Subject:")))
        + YES
        + b"Content-Type: multipart/mixed; boundary=b\n\n--b\nContent-Type: text/plain\n\nA report.\n"
        b"--b\nContent-Type: message/rfc822; x-spam-type=original\n"
        b"Content-Description: original message before SpamAssassin\n\n%b\n--b--\n" % inner
    )
    with behind() as model:
        wanted = model.read(YES + inner).screening
        assert model.read(outer).screening == model.read_for_scoring(outer).screening == wanted
        assert (wanted.verdict, wanted.failure) == (CALLED_SPAM, DMARC_FAILED)
