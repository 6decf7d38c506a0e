import pytest

from nbfilter.config.model import Model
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
