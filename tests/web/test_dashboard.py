import json
import random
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
from nbfilter.message.html import read_page
from nbfilter.store.history import Health, JunkShare
from nbfilter.web.dashboard.alerts import of_junk
from nbfilter.web.dashboard.charts import traffic_chart
from nbfilter.web.dashboard.evidence import evidence, shown
from nbfilter.web.dashboard.html_text import text_of
from tests.support.dashboard import ANN, MARKUP, client_of, record
from tests.support.letters import TOPICS, letter, train

HTML_PIECES = "<p>|</P>|<BR>|<b>|</B>|<div>|<td>|<pre>|Ab|cD|É|&AMP;|&lt;|<!--X-->| "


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
    for path, advice in (
        ("/users", "train"),
        ("/search", "overview"),
        ("/senders", "allow"),
        ("/compare", "[upstream]"),
    ):
        assert advice in texts(await page(client.get(path)), ".empty")[0]
    assert (await page(client.get("/explain"))).css("textarea")
    assert texts(await page(client.post("/explain", data={"message": "hello"})), ".figure b")


async def test_the_overview_compares_this_week_with_the_last(client, mail_filter):
    history, now = mail_filter.history(), time.time()
    for at, wrong in ((now - 8 * 86400, 5), (now, 1)):
        record(mail_filter, *[(at, ANN, "spam")] * (50 - wrong))
        record(mail_filter, *[(at, ANN, "spam")] * wrong, taught="ham")
    history.report(Health("old.example", now - 7200, 3, "disk full", now - 7300))
    tree = await page(client.get("/"))
    assert texts(tree, ".classes") == [
        "spam 100",
        "2.0 per 100 verdicts in the last 7 days, against 10.0 in the 7 before.",
    ]
    assert texts(tree, ".list li") == [
        "silent old.example Mailboxes: 3 · heard 2 h ago Last error, 2 h ago: disk full"
    ]
    assert texts(tree.css("section")[-1], ".what .tag") == ["spam", "ham"] * 6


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


async def test_explain_says_what_decided_and_whose_model_it_was(client, mail_filter):
    mail_filter.block_senders("@ham.example")
    form = {"message": letter("ham").decode(), "user": "typo@example.org"}
    verdict = (await page(client.post("/explain", data=form))).css_first("section")
    assert texts(verdict, "b") == ["spam"]
    assert "a sender list" in verdict.text() and "typo@example.org is unknown" in verdict.text()


async def test_a_fault_of_our_own_is_a_page_and_is_logged(client, mail_filter, monkeypatch, caplog):
    monkeypatch.setattr(mail_filter, "senders", None)
    assert texts(await page(client.get("/senders"), 500), "h2") == ["500 Internal Server Error"]
    assert "TypeError" in caplog.text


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


async def test_a_search_keeps_its_place_while_mail_arrives(client, mail_filter):
    now = time.time()
    record(mail_filter, *((now - n, ANN, "spam", {"sender": f"{n}@shop.example"}) for n in range(30)))
    record(mail_filter, (now, ANN, "ham"), (now, "bob@example.org", "spam", {"sender": "x@shop.example"}))
    first = await page(client.get("/search?user=Ann@example.org&from=SHOP"))
    record(mail_filter, (now + 1, ANN, "spam", {"sender": "new@shop.example"}))
    second = await page(client.get("/search" + first.css_first("[rel=next]").attributes["href"]))
    found = texts(first, ".who > bdi") + texts(second, ".who > bdi")
    assert found == [f"{n}@shop.example" for n in range(30)] and not second.css("[rel=next]")
    await page(client.get("/search?before=" + "9" * 30), 400)
    for path in ("/search", "/compare", "/users", "/senders"):
        assert (await page(client.get(path, params=dict.fromkeys(("user", "from", "find"), "\0%")))).css(
            "form"
        )


async def test_the_comparison_says_whom_users_sided_with(client, mail_filter):
    now, said_spam, said_ham = time.time(), {"upstream": "spam"}, {"upstream": "ham"}
    record(mail_filter, *[(now, ANN, "ham", said_spam)] * 3, (now, ANN, "spam", said_ham), taught="spam")
    record(mail_filter, *[(now, ANN, "ham", said_ham)] * 5, (now, ANN, "spam", said_ham), (now, ANN, "ham"))
    tree = await page(client.get("/compare"))
    assert texts(tree, ".tiles b") == ["10", "5", "1", "3"]
    assert texts(tree, "td.number")[:6] == ["2", "1", "0", "3", "3", "0"]
    assert len(tree.css(".verdict")) == 5


async def test_a_user_who_only_gets_mail_is_listed_and_a_jump_in_junk_is_shown(client, mail_filter):
    now = time.time()
    record(mail_filter, *[(now - 5 * 86400, ANN, "ham")] * 90, *[(now - 5 * 86400, ANN, "spam")] * 10)
    assert not (await page(client.get("/"))).css(".problem")
    record(mail_filter, *[(now, ANN, "spam")] * 15, *[(now, ANN, "ham")] * 5)
    tree = await page(client.get("/"))
    assert texts(tree, ".problem div") == [
        f"15 of 20 messages for {ANN} since yesterday were called spam (75%), against 10% before."
    ]
    assert texts(tree, ".tiles b")[-1] == "1"
    assert set(
        texts(await page(client.get("/" + tree.css_first(".problem a").attributes["href"])), ".tag")
    ) == {"spam"}
    assert texts(await page(client.get("/users")), "li") == [
        f"{ANN} 120 in 30 days, 21% spam has taught nothing"
    ]


def test_neither_chance_nor_a_day_off_is_a_jump_in_junk():
    pick, noon = random.Random(1), 43200

    def steady():
        daily, share = pick.choice((2, 6, 20, 60)), pick.choice((0.02, 0.1, 0.3, 0.6))
        late = round(1.5 * daily)
        spam = sum(pick.random() < share for _ in range(late))
        return JunkShare(late, spam, 28 * daily, round(28 * daily * share))

    assert sum(any(of_junk({ANN: steady()}, 30, noon)) for _ in range(10_000)) < 10
    assert not any(of_junk({ANN: JunkShare(31, 30, 2800, 560)}, 30, noon))
    alerts = list(of_junk({f"u{n}": JunkShare(150, 140, 2800, 560) for n in range(100)}, 30, noon))
    assert len(alerts) == 6 and alerts[-1].text == "Not named above: 95."


async def test_names_and_mail_stay_text(client, mail_filter):
    mail_filter.learn(letter("ham"), MARKUP, MARKUP)
    grounds = dict.fromkeys(("sender", "message_id", "subject"), MARKUP) | {"upstream": "spam"}
    grounds["clues"] = json.dumps([[MARKUP, MARKUP, 1]])
    record(mail_filter, (time.time(), MARKUP, MARKUP, grounds), taught=MARKUP + "!")
    mail_filter.block_senders("@pills.example", MARKUP + "x")
    mail_filter.history().report(Health(MARKUP, time.time(), 1, MARKUP, time.time()))
    form = {"message": f"Subject: {MARKUP}\n\n{MARKUP}", "user": MARKUP}
    finding = client.get("/users", params={"find": MARKUP})
    for asked in (
        *map(client.get, ("/", "/search", "/compare", "/senders")),
        finding,
        client.post("/explain", data=form),
    ):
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


@given(st.lists(st.sampled_from(HTML_PIECES.split("|"))))
def test_html_is_shown_with_the_words_that_are_judged(pieces):
    markup = "".join(pieces)
    assert text_of(markup).lower().split() == "".join(read_page(markup).texts).lower().split()


@given(st.lists(st.dictionaries(st.sampled_from([*TOPICS, "unsure"]), st.integers(0, 10**7)), min_size=1))
def test_bars_stay_within_the_chart_and_add_up(days):
    chart = traffic_chart({date(2024, 1, 1) + timedelta(at): counts for at, counts in enumerate(days)})
    assert all(bar.top > -1e-6 and 0 < bar.left < bar.left + bar.width < 100 for bar in chart.bars)
    drawn = sum(bar.height for bar in chart.bars) * chart.ticks[-1] / 100
    assert drawn == pytest.approx(sum(sum(counts.values()) for counts in days))
