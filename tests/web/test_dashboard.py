import threading
import time
from datetime import date, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st
from selectolax.lexbor import LexborHTMLParser

from nbfilter.config.model import ReadingLimits
from nbfilter.engine.filter import Filter
from nbfilter.errors import StoreError
from nbfilter.explanation import Clue, Question
from nbfilter.lessons import Lesson
from nbfilter.store.history import Event, Health
from nbfilter.web.dashboard.charts import traffic_chart
from nbfilter.web.dashboard.evidence import evidence, shown
from tests.support.dashboard import ANN, MARKUP, client_of
from tests.support.letters import TOPICS, letter, train


@pytest.fixture
def mail_filter(tmp_path):
    with Filter(tmp_path / "db") as mail_filter:
        yield mail_filter


@pytest.fixture
async def client(mail_filter):
    async with client_of(mail_filter) as client:
        yield client


async def page(asked, status=200):
    response = await asked
    assert response.status == status
    assert response.headers["Content-Security-Policy"].startswith("default-src 'none'")
    return LexborHTMLParser(await response.text())


def texts(tree, selector):
    return [" ".join(node.text().split()) for node in tree.css(selector)]


async def test_an_empty_database_has_every_page(client):
    assert "No mail has been scored" in (await page(client.get("/"))).text()
    assert "0 of 0" in (await page(client.get("/users"))).text()
    assert (await page(client.get("/explain"))).css("textarea")
    assert texts(await page(client.post("/explain", data={"message": "hello"})), ".figure b")


async def test_the_overview_compares_this_week_with_the_last(client, mail_filter):
    history, now = mail_filter.history(), time.time()
    for at, wrong in ((now - 8 * 86400, 5), (now, 1)):
        history.record([Event(at, ANN, "spam", 0.99)] * 50, [Event(at, ANN, "ham", None, "spam")] * wrong)
    history.report(Health("old.example", now - 7200, 3, "disk full", now - 7300))
    tree = await page(client.get("/"))
    assert texts(tree, ".classes") == [
        "spam 100",
        "2.0 per 100 verdicts in the last 7 days, against 10.0 in the 7 before.",
    ]
    assert texts(tree, ".list li") == [
        "silent old.example Mailboxes: 3 · heard 2 h ago Last error, 2 h ago: disk full"
    ]
    assert texts(tree, "td").count("spam → ham") == 6


async def test_evidence_is_marked_as_it_was_written(client, mail_filter):
    train(mail_filter, TOPICS, user=ANN)
    raw = letter("spam", 99, "LOTTERY саsino, meeting agenda")
    pasted = "\r\n" + raw.decode().replace("\n", "\r\n")
    tree = await page(client.post("/explain", data={"message": pasted, "user": " Ann@example.org"}))
    spam, _folders = tree.css(".mail pre")
    assert texts(spam, ".for") == ["LOTTERY", "саsino"]
    assert texts(spam, ".against") == ["meeting", "agenda"]
    *terms, score = [float(text) for text in texts(tree.css_first("table"), ".number")]
    assert score == pytest.approx(mail_filter.explain(raw, ANN).questions[0].score, abs=0.001)
    assert sum(terms) == pytest.approx(score, abs=0.01)


async def test_from_to_and_subject_lead_however_long_the_header(client):
    raw = (
        "".join(f"Received: from relay{n}.example\n" for n in range(60))
        + "Subject: Hi\nFrom: a@b.example\n\nx"
    )
    tree = await page(client.post("/explain", data={"message": raw}))
    assert texts(tree, ".mail > div") == ["From: a@b.example", "To: (none)", "Subject: Hi"]


@pytest.mark.parametrize(
    ("markup", "seen"),
    [
        (
            "<P>Dear\n Ann,</P><p>Your <B>N</B>ASA order<BR>is here</p>",
            "Dear Ann,\n\nYour NASA order\nis here",
        ),
        ("<div><div>One</div></div>\n<div>Two</div>", "One\nTwo"),
        ("<STYLE>.X {DISPLAY: none}</STYLE>Seen<p class=X>Hidden</p><!-- A > B -->", "Seen"),
        ("&Eacute;mile &amp;lt; Ørsted &lt;B&gt; A < B", "Émile &lt; Ørsted <B> A < B"),
        ("<pre>A\nB</pre>C\nD", "A\nB\n\nC D"),
    ],
)
def test_html_keeps_its_case_and_paragraphs(markup, seen):
    assert shown(f"Content-Type: text/html\n\n{markup}".encode(), ReadingLimits()).body.text == seen


async def test_the_colour_of_spam_is_not_a_folders(client, mail_filter):
    train(mail_filter, TOPICS, user=ANN)
    raw = letter("travel", 99, "flight hotel invoice receipt lottery meeting").decode()
    spam, folders = (await page(client.post("/explain", data={"message": raw, "user": ANN}))).css(".wide")
    assert texts(spam, "pre .spam") == ["lottery"]
    assert folders.css("pre .folders") and not folders.css(".spam")


async def test_a_huge_paste_is_not_sent_back(client):
    response = await client.post("/explain", data={"message": "Subject: x\n\n" + "word " * 100_000})
    assert response.status == 200 and len(html := await response.text()) < 40_000
    assert texts(LexborHTMLParser(html), "textarea") == [""]


async def test_senders_are_allowed_blocked_and_removed(client, mail_filter):
    async def change(action, sender, user="", status=200):
        return await page(
            client.post("/senders", data={"action": action, "sender": sender, "user": user}), status
        )

    await change("allow", "Kim <Kim@Shop.example>", "Ann@example.org")
    tree = await change("block", "@pills.example")
    assert texts(tree, ".entry bdi") == ["@pills.example", "everyone", "kim@shop.example", ANN]
    for action, sender in (("allow", MARKUP), ("erase", "@pills.example"), ("remove", "kim@shop.example")):
        tree = await change(action, sender, status=400)
        assert tree.css(".problem") and not tree.css("script, img")
        assert tree.css_first("label input").attributes["value"] == sender
    await change("remove", "kim@shop.example", ANN)
    await page(client.get("/senders?action=remove&sender=@pills.example"))
    assert [entry[:3] for entry in mail_filter.senders()] == [(None, "@pills.example", "block")]


async def test_a_long_list_of_senders_comes_in_pages(client, mail_filter):
    mail_filter.block_senders([*(f"s{n}@a.example" for n in range(70)), "@b.example"])
    first = await page(client.get("/senders?find=A.example"))
    second = await page(client.get("/senders" + first.css_first("[rel=next]").attributes["href"]))
    assert len({*texts(first, ".entry .wrap > bdi"), *texts(second, ".entry .wrap > bdi")}) == 70
    assert second.css("[rel=prev]") and not second.css("[rel=next]")
    await page(client.get("/senders?page=0"), 400)


async def test_names_and_mail_stay_text(client, mail_filter):
    mail_filter.learn(letter("ham"), MARKUP, MARKUP)
    event, history = Event(time.time(), MARKUP, MARKUP, 0.5, MARKUP), mail_filter.history()
    history.record([event], [event])
    history.report(Health(MARKUP, time.time(), 1, MARKUP, time.time()))
    form = {"message": f"Subject: {MARKUP}\n\n{MARKUP}", "user": MARKUP}
    finding = client.get("/users", params={"find": MARKUP})
    for asked in (client.get("/"), finding, client.post("/explain", data=form)):
        tree = await page(asked)
        assert MARKUP in tree.text()
        assert not tree.css("script, img")


async def test_many_users_and_classes_make_a_small_page(client, mail_filter):
    mail_filter.teach([Lesson(letter("ham", n), "ham", f"u{n}@example.org") for n in range(120)])
    mail_filter.teach([Lesson(letter("ham", n), f"folder{n}", ANN) for n in range(12)])
    tree = await page(client.get("/users"))
    assert len(tree.css("li")) == 50
    assert "50 of 121" in tree.text()
    more = tree.css_first("li a")
    assert more.text() == "4 more"
    assert len((await page(client.get("/" + more.attributes["href"]))).css(".tag")) == 12
    assert texts(await page(client.get("/users?find=U119")), "li") == ["u119@example.org ham 1"]


@pytest.mark.parametrize(
    ("body", "status"),
    [(b"", 400), (b"message=+", 400), (b"message=\xff", 400), (b"x" * 2**21, 413)],
    ids=["empty", "blank", "not text", "too large"],
)
async def test_a_bad_form_gets_a_reason(client, body, status):
    async def chunks():
        yield body

    headers = {"Content-Type": "application/x-www-form-urlencoded"}
    assert texts(await page(client.post("/explain", data=chunks(), headers=headers), status), ".problem")


async def test_the_database_is_read_off_the_loop_and_its_failure_is_shown(client, mail_filter, monkeypatch):
    def fail():
        assert threading.current_thread() is not threading.main_thread()
        raise StoreError("the database is locked")

    monkeypatch.setattr(mail_filter._database, "reading", fail)
    assert texts(await page(client.get("/"), 503), ".problem div") == ["the database is locked"]


@given(st.binary() | st.text().map(str.encode))
def test_marking_loses_no_text(raw):
    message = shown(raw, ReadingLimits())
    found = evidence(message, Question("spam", "not spam", 0, [Clue("body", "0", 1)], 1))
    assert "".join(piece.text for piece in found.body) == message.body.text


@given(st.lists(st.dictionaries(st.sampled_from([*TOPICS, "unsure"]), st.integers(0, 10**7)), min_size=1))
def test_bars_stay_within_the_chart_and_add_up(days):
    chart = traffic_chart({date(2024, 1, 1) + timedelta(at): counts for at, counts in enumerate(days)})
    assert all(bar.top > -1e-6 and 0 < bar.left < bar.left + bar.width < 100 for bar in chart.bars)
    drawn = sum(bar.height for bar in chart.bars) * chart.ticks[-1] / 100
    assert drawn == pytest.approx(sum(sum(counts.values()) for counts in days))
