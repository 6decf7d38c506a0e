import random

import pytest

from nbfilter.config.model import Model
from nbfilter.evaluation import text
from nbfilter.evaluation.page import page
from nbfilter.evaluation.plots import plots
from nbfilter.evaluation.report import report
from nbfilter.evaluation.stream import Answer, Protocol
from nbfilter.mailboxes.sources import Source

MARKUP = "<script>alert(1)</script>"
SOURCE = Source(MARKUP, "-", content=f"Subject: =?utf-8?q?caf=C3=A9?= {MARKUP}\n\nbody".encode())
ANSWERS = [
    Answer(SOURCE, *rest)
    for rest in [
        ("ham", "spam", "spam", 0.99, 0.99, 0),
        ("spam", "unsure", "spam", 0.6, 0.6, 50),
        ("spam", "spam", "spam", 0.95, 0.95, 50),
        (MARKUP, "ham", MARKUP, 0.6, 0.1, 50),
        (MARKUP, "work", "work", 0.98, 0.01, 50),
    ]
]


def made(answers=ANSWERS, **protocol):
    return report([MARKUP], Protocol(**protocol), [Model()], [answers])


def counts(result):
    return [(rate.count, rate.total) for rate in result.errors.values()]


def test_the_figures_of_a_whole_stream():
    [result] = made().results
    assert counts(result) == [(1, 3), (1, 2), (1, 5), (1, 5), (1, 2)]
    assert (result.roc_loss_percent, result.accuracy.percent) == pytest.approx((100 / 3, 60))
    assert result.roc == [(0, 0), (1 / 3, 0), (1 / 3, 1), (1, 1)]
    assert [(mail.looks_like, mail.subject) for mail in result.misfiled] == [("work", f"café {MARKUP}")]


def test_skipping_changes_only_the_errors_and_freezing_every_figure():
    [whole], [skipped], [frozen] = made().results, made(skip=1).results, made(freeze=1).results
    assert counts(skipped) == counts(frozen) == [(0, 2), (1, 2), (1, 4), (1, 4), (1, 2)]
    assert (skipped.roc_loss_percent, skipped.accuracy) == (whole.roc_loss_percent, whole.accuracy)
    assert (frozen.roc_loss_percent, frozen.accuracy.percent) == (0, 75)


@pytest.mark.parametrize("answers", [ANSWERS, ANSWERS[:1], ANSWERS[2:3], ANSWERS[3:], ANSWERS * 777])
def test_plots_stay_within_their_axes(answers):
    places = [place for plot in plots(made(answers)) for point in plot.lines[0] for place in point]
    assert places and all(-1e-9 <= place <= 1 + 1e-9 for place in places)


def test_the_page_keeps_names_as_text_and_loads_nothing():
    html = page(made())
    assert html.count("<svg") == 3
    assert "&lt;script&gt;" in html
    assert not any(mark in html for mark in ("<script", "src=", "href=", "url("))


def test_the_report_leads_with_what_a_user_gets_though_every_likeliest_class_is_right():
    caught, missed = (Answer(SOURCE, "spam", label, "spam", 0.9, 0.9, 50) for label in ("spam", "unsure"))
    found = made([missed] * 300 + [caught] * 300 + [missed] * 100)
    for shown in ("\n".join(text.lines(found)), page(found)):
        order = ["After the warm-up", "75.00%", "300 of 400", "During the warm-up", "0 of 300", "INBOX (100)"]
        places = [shown.index(words) for words in order]
        assert places == sorted(places)
        assert "700 of 700" not in shown


@pytest.mark.parametrize(
    ("protocol", "spans"),
    [
        ({}, [(3, 5), (1, 2)]),
        ({"skip": 1}, [(2, 5), (1, 1)]),
        ({"freeze": 1}, [(2, 5)]),
        ({"freeze": 1, "skip": 3}, [(4, 5), (2, 3)]),
    ],
)
def test_the_warm_up_is_what_is_skipped_of_the_measured_mail(protocol, spans):
    [result] = made(**protocol).results
    assert [(part.first, part.last) for part in (result.outcomes, result.warm_up) if part] == spans


@pytest.mark.parametrize("seed", range(5))
def test_every_table_counts_the_same_mistakes(seed):
    pick, classes = random.Random(seed).choice, ["ham", "spam", "work", "tax"]
    answers = [
        Answer(SOURCE, pick(classes), pick([*classes, "unsure"]), pick(classes), 0.9, 0.5, 0, pick("ab"))
        for _ in range(200)
    ]
    [result] = made(answers).results
    outcomes = result.outcomes
    cells = [(truth, went, n) for truth, row in outcomes.places.items() for went, n in row.items()]
    for name, count in {
        "spam_caught": sum(n for truth, went, n in cells if truth == went == "spam"),
        "good_mail_junked": sum(n for truth, went, n in cells if truth != went == "spam"),
        "mail_filed_rightly": sum(n for truth, went, n in cells if truth == went in ("work", "tax")),
        "good_mail_in_a_wrong_folder": sum(
            n for t, went, n in cells if "spam" != t != went in ("work", "tax")
        ),
    }.items():
        assert count == outcomes.rates[name].count == sum(own[name].count for own in outcomes.users.values())
    in_the_curve = sum(10 * share for end, share in result.misplaced_curve if end >= outcomes.first)
    assert round(in_the_curve) == sum(n for truth, went, n in cells if truth != went)


def test_a_long_list_of_misfiled_mail_says_how_to_see_the_rest():
    assert "  5 more: --misfiled 25 lists them all." in text.lines(made(ANSWERS * 25))


def test_the_report_says_if_nothing_looks_misfiled():
    assert "No mail looks misfiled." in text.lines(made(ANSWERS[:3]))
