"""Allow and block lists, and the pins that share their checks."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nbfilter import Filter
from nbfilter.config.listen import Headers, Relay
from nbfilter.config.loading import load
from nbfilter.config.settings import Config
from nbfilter.endpoints.policy import Policy
from nbfilter.errors import InputError
from nbfilter.lessons import Folder, Lesson
from nbfilter.message.senders import Sender, spelled
from nbfilter.message.tagging import fields
from nbfilter.verdict import Cause, Decider
from tests.support.daemon import eventually
from tests.support.letters import letter
from tests.support.plugins import ANN, filter_with

BOB = "bob@example.org"
KIM = "From: kim@shop.example"
PASS, FAIL = (f"Authentication-Results: mx.example.org; dmarc={result}\n" for result in ("pass", "fail"))


def mail(header, topic="spam"):
    return header.encode() + b"\n" + letter(topic, 900).partition(b"\n")[2]


def decided(verdict):
    return verdict.cause.detail if verdict.cause.by == Decider.LIST else None


def configured(folder, settings=""):
    path = folder / "config.toml"
    path.write_text(f'database = "model.db"\n[upstream]\nauthserv_id = "mx.example.org"\n{settings}')
    config = load(str(path))
    return Filter(config.database, config)


@pytest.fixture
def model(tmp_path):
    with configured(tmp_path) as opened:
        yield opened


@pytest.mark.parametrize(
    ("entry", "ways"),
    [
        (
            "kim@shop.example",
            [" Kim@Shop.Example. ", "Vale, Kim <kim@shop.example>", "mailto:kim@shop.example"],
        ),
        ("kim@shop.example", ['"x@y.example" <kim@shop.example>', "<kim@shop.example>"]),
        ("@shop.example", ["SHOP.example", "*@shop.example", "*.shop.example", "*@*.shop.example"]),
        ("@xn--bcher-kva.example", ["BÜCHER.example", "@bu\u0308cher.example", "@XN--bcher-kva.example"]),
        ("jörg@xn--fa-hia.example", ["JÖRG@faß.example"]),
    ],
)
def test_a_sender_has_one_spelling(entry, ways):
    assert {spelled(each) for each in [entry, *ways]} == {entry}


def test_what_names_no_sender_is_refused_and_nothing_is_stored(model):
    several = ["a@b.example, c@d.example", "a@b.example <c@d.example>", "a b@c.example", "a@b.example\nX: y"]
    for bad in [
        "",
        "@",
        "*",
        "*@*",
        "kim",
        "kim@",
        "k*@b.example",
        "a..example",
        "@com",
        "\udcff@b.c",
        *several,
    ]:
        with pytest.raises(InputError):
            model.allow_senders(["good.example", bad])
    assert model.senders() == []


@given(st.text("ab.@*<>\"+ü ß'", max_size=12))
def test_an_entry_is_stable_and_matches_its_own_mail(typed):
    try:
        entry = spelled(typed)
    except InputError:
        return
    assert spelled(entry) == entry
    assert Sender(f"From: {'x' * entry.startswith('@')}{entry}".encode(), None, Config()).claims(entry)


@given(
    st.lists(st.sampled_from([*'<>"(),;:@\\ \r\n', "kim@shop.example", "x@evil.example", "\xff"]), max_size=9)
)
def test_a_believed_sender_is_the_only_one(pieces):
    sender = Sender(f"From: {''.join(pieces)} <x@evil.example>".encode("latin-1"), ANN, Config())
    is_one_line = not {"\r", "\n"} & set(pieces)
    assert not (is_one_line and sender.claims("kim@shop.example") and sender.is_believed("kim@shop.example"))


def test_own_entries_come_first_and_then_the_narrowest(model):
    narrowest_first = ["kim+a@eu.shop.example", "kim@eu.shop.example", "@eu.shop.example", "@shop.example"]
    order = [(user, entry) for user in (ANN, None) for entry in narrowest_first]
    for place, (user, entry) in enumerate(order):
        (model.block_senders if place % 2 else model.allow_senders)(entry, user)
    raw = mail("From: Kim+A@EU.shop.example")
    assert decided(model.classify(mail("From: kim@myshop.example"), ANN)) is None
    for place, (user, entry) in enumerate(order):
        action, label = ("block", "spam") if place % 2 else ("allow", "ham")
        verdict = model.classify(raw, ANN)
        assert decided(verdict) == f"{action} {entry} for {'this user' if user else 'everyone'}"
        assert verdict.label == label
        model.remove_senders(entry, user)
    assert decided(model.classify(raw, ANN)) is None


FORGED = [
    FAIL + KIM,
    FAIL + PASS + KIM,
    'From: "kim@shop.example" <x@evil.example>',
    "From: kim@shop.example <x@evil.example>",
    "From: x@evil.example (kim@shop.example)",
    "From: =?utf-8?q?kim=40shop.example?= <x@evil.example>",
    "From: <x@evil.example> <kim@shop.example>",
    "From: kim@shop.example, x@evil.example",
    "From: kim@shop.example; x@evil.example",
    "From: kim@shop.example@evil.example",
    "From: kim@shop.example.evil.example",
    "From: kim@\uff53hop.example",
    f"{KIM}\nFrom: x@evil.example",
    f"{KIM}\nX: y\rFrom: x@evil.example",
    f"{KIM}\nX: {'y' * 70_000}\nFROM : x@evil.example",
    "From: x@evil.example\nSender: kim@shop.example\nReply-To: kim@shop.example",
]
GENUINE = [
    KIM,
    PASS + KIM,
    "From: Vale, Kim\r\n <KIM@shop.example> (sales)",
    'From: "x@other.example" <kim@shop.example>',
    "From: kim@shop.example <kim@shop.example>",
]


@pytest.mark.parametrize("by", [Decider.LIST, Decider.PLUGIN])
def test_a_forgery_earns_nothing_from_a_list_or_a_pin(tmp_path, by):
    pins = {"pins": {"rules": [{"sender": "*@Shop.example", "label": "ham"}]}} if by == Decider.PLUGIN else {}
    with filter_with(tmp_path, **pins) as model:
        if not pins:
            model.allow_senders("@shop.example")
        passed = [header for header in FORGED + GENUINE if model.classify(mail(header), ANN).cause.by == by]
        assert passed == GENUINE
        assert not model.plugin_faults


def test_a_block_holds_for_a_forgery_and_for_any_of_several_authors(model):
    model.allow_senders("kim@shop.example", ANN)
    model.block_senders("@shop.example")
    for header in (FAIL + KIM, "From: x@other.example, kim@shop.example", f"From: x@other.example\n{KIM}"):
        assert decided(model.classify(mail(header), ANN)) == "block @shop.example for everyone"
    assert decided(model.classify(mail('From: "kim@shop.example" <x@other.example>'), ANN)) is None


def test_a_rare_character_is_part_of_the_address(model):
    model.allow_senders(["kim@shop.example", "news#3/a@shop.example"])
    assert decided(model.classify(mail("From: News <news#3/a@shop.example>")))
    assert decided(model.classify(mail("From: x#kim@shop.example"))) is None


def test_both_spellings_of_a_domain_match(model):
    model.allow_senders("bücher.example")
    for domain in ("BÜCHER.example", "xn--bcher-kva.example"):
        assert model.classify(mail(f"From: kim@{domain}")).label == "ham"


def test_our_own_domain_and_address_need_a_pass(tmp_path):
    with configured(tmp_path, '[relay]\nlocal_domains = ["example.org", "example.net"]') as model:
        model.allow_senders(["@example.org", "@example.net", ANN, BOB])
        for classify in (lambda raw: model.classify(raw, ANN), model.classify_shared):
            for address in ("it@example.org", "it@mail.example.org", "it@example.net", ANN):
                assert decided(classify(mail(f"From: {address}"))) is None
                assert decided(classify(mail(f"{PASS.replace('mx.', 'evil.')}From: {address}"))) is None
                assert decided(classify(mail(f"{PASS}From: {address}")))
            assert decided(classify(mail(f"From: {BOB}")))


def test_with_no_user_or_setting_the_recipient_gives_our_domain(tmp_path):
    with filter_with(tmp_path, pins={"rules": [{"sender": "@example.org", "label": "ham"}]}) as model:
        model.allow_senders("@example.org")
        assert model.classify(mail("From: it@example.org")).label == "unsure"


def test_an_allowed_shops_receipts_are_filed_and_the_figures_agree(model):
    labels = {"spam": "spam", "ham": "ham", "receipts": Folder("Receipts")}
    model.teach(Lesson(letter(topic, n), label, ANN) for n in range(25) for topic, label in labels.items())
    receipt, policy = mail(KIM, "receipts"), Policy(Relay(reject_above=0.999), str)
    model.learn(receipt, "spam", ANN)
    assert model.classify(receipt, ANN).label == "spam"
    for change, raw, label, score in [
        (model.allow_senders, receipt, "receipts", "0"),
        (model.allow_senders, mail(KIM, "ham"), "ham", "0"),
        (model.block_senders, mail(KIM, "ham"), "spam", "100"),
    ]:
        change("@shop.example", ANN)
        verdict = model.classify(raw, ANN)
        assert verdict.label == next(iter(verdict.posteriors)) == label
        assert sum(verdict.posteriors.values()) == pytest.approx(1)
        shown = dict(fields(verdict, Headers()))
        assert (shown["X-NBFilter-Spam-Score"], shown["X-NBFilter-List"]) == (score, decided(verdict))
        assert policy.is_refusable(verdict) == (label == "spam")
        assert shown.get("X-NBFilter-Folder") == ("Receipts" if label == "receipts" else None)
        others = [model.classify(model.read(raw), ANN), *model.classify_many([raw], ANN)]
        assert [*others, model.explain(raw, ANN).verdict] == [verdict] * 3


def test_one_users_list_is_nobody_elses(model):
    model.block_senders("@shop.example", "Ann+x@example.org")
    raw = mail(KIM)
    assert model.classify(raw, ANN).label == "spam"
    for verdict in (model.classify(raw, BOB), model.classify(raw), model.classify_shared(raw)):
        assert verdict.label == "unsure" and "X-NBFilter-List" not in dict(fields(verdict, Headers()))
    with pytest.raises(InputError, match="not on the list for everyone"):
        model.remove_senders("@shop.example")
    assert (len(model.senders(ANN)), model.senders(BOB)) == (1, [])


def test_a_plugin_has_the_last_word_and_is_named(tmp_path):
    with filter_with(tmp_path, pins={"rules": [{"sender": "kim@shop.example", "label": "unsure"}]}) as model:
        model.block_senders("@shop.example")
        verdict = model.classify(mail(KIM))
        assert verdict[:4] == ("unsure", {"ham": 0.5, "spam": 0.5}, None, Cause(Decider.PLUGIN, "pins"))


def test_another_process_follows_every_change(location):
    with Filter(location) as admin, Filter(location) as worker:
        worker.keep_up()
        raw = mail(KIM)
        assert worker.classify(raw, ANN).label == "unsure"
        for change, label in [
            (lambda: admin.block_senders("@shop.example"), "spam"),
            (lambda: admin.allow_senders("@shop.example", ANN), "ham"),
            (lambda: admin.remove_user(ANN), "spam"),
            (lambda: admin.remove_senders("@shop.example"), "unsure"),
        ]:
            change()
            eventually(lambda label=label: worker.classify(raw, ANN).label == label)
            eventually(
                lambda label=label: getattr(worker.classify_at_once([(raw, ANN)])[0], "label", "") == label
            )
        assert admin.verify() == []
        assert ANN.encode() not in b"".join(admin.export_lines())


def test_lists_outlast_an_export_and_a_rebuild(model, location):
    entries = model.block_senders("@shop.example", ANN) + model.allow_senders("jörg@other.example")
    with Filter(location) as copy:
        copy.import_lines(model.export_lines())
        copy.rebuild()
        assert copy.senders(ANN) == entries
        assert copy.classify(mail(KIM), ANN).label == "spam"
        header = dict(fields(copy.classify(mail("From: jörg@other.example")), Headers()))["X-NBFilter-List"]
        assert header.startswith("=?utf-8?b?")


@pytest.mark.parametrize(
    ("header", "entry", "doubt"),
    [
        (FAIL + KIM, "@shop.example", "the mail failed DMARC"),
        (f"{KIM}, lee@else.example", "@shop.example", "From is not one plain address"),
        ("From: boss@example.org", "@example.org", "mail from your own domain needs a DMARC pass"),
    ],
)
def test_the_verdict_says_why_an_entry_was_passed_over(model, header, entry, doubt):
    model.allow_senders(entry, ANN)
    verdict = model.classify(mail(header), ANN)
    assert verdict.cause.detail == f'"allow {entry} for this user" was passed over, since {doubt}'
    assert "X-NBFilter-List" not in dict(fields(verdict, Headers()))
