"""LMTP on either side: a reply for each recipient, and a verdict that is theirs alone."""

import threading

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from uvloop import run

from nbfilter.endpoints import relay as pipeline
from nbfilter.verdict import Verdict
from tests.support.relay import HAM, MESSAGE, SPAM, RunningRelay, original
from tests.support.smtp import HANG_UP, SILENCE, Sink

THREE = ("ann@x", "bob@x", "ann+list@x")
PRIVATE = Verdict("Clinic", {"Clinic": 0.9, "spam": 0.1}, folder="Clinic")
JUDGE = {"ann@x": PRIVATE, "bob@x": SPAM, "eve@x": HAM}.get


@pytest.fixture
async def sink():
    async with Sink(lmtp=True) as running:
        yield running


@pytest.fixture
async def relay(start):
    return await start(protocol="lmtp", judge=JUDGE)


def received(sink):
    return sorted((rcpt[9:-1].decode(), each.data) for each in sink.messages for rcpt in each.rcpts)


@pytest.mark.parametrize(("protocol", "lmtp"), [("lmtp", True), ("lmtp", False), ("smtp", True)])
async def test_each_user_gets_their_own_verdict_from_one_reading(start, protocol, lmtp):
    async with Sink(lmtp=lmtp) as sink:
        relay = await start(protocol=protocol, next_hop=sink.url, judge=JUDGE)
        assert await relay.outcomes(*THREE) == [250] * (3 if protocol == "lmtp" else 1)
    found = [(to, data.split()[1], b"Clinic" in data, original(data)) for to, data in received(sink)]
    assert found == [
        ("ann+list@x", b"Clinic", True, MESSAGE),
        ("ann@x", b"Clinic", True, MESSAGE),
        ("bob@x", b"spam", False, MESSAGE),
    ]
    assert (relay.filter.tokenised, sink.connections) == (1, 1)


async def test_one_user_takes_one_transaction(sink, relay):
    assert await relay.outcomes("ann@x", "ann@x") == [250, 250]
    assert [line[:4] for line in sink.commands] == [b"LHLO", b"MAIL", b"RCPT", b"RCPT", b"DATA"]
    assert b"(nbfilter) with LMTP id" in sink.messages[0].data


async def test_maildirs_answer_for_themselves(start, tmp_path):
    (tmp_path / "bob@x").touch()
    relay = await start(protocol="lmtp", next_hop=f"maildir:{tmp_path}/{{user}}", create_maildirs=True)
    assert await relay.outcomes(*THREE) == [250, 451, 250]
    assert len(list(tmp_path.glob("ann@x/new/*"))) == 1


@pytest.mark.parametrize(("protocol", "hello"), [("lmtp", "EHLO"), ("lmtp", "HELO"), ("smtp", "LHLO")])
async def test_the_other_protocols_hello_is_refused(start, protocol, hello):
    client = await (await start(protocol=protocol)).connect(hello=f"{hello} client.example")
    assert client.offered.startswith("500")
    assert (await client.send(MESSAGE)).startswith("503")


@pytest.mark.parametrize("lmtp", [True, False])
async def test_a_next_hop_of_the_other_protocol_defers_mail(start, lmtp):
    async with Sink({"HELO": "500 no"}, lmtp=lmtp) as sink:
        relay = await start(next_hop=f"{'smtp' if lmtp else 'lmtp'}://127.0.0.1:{sink.port}")
        assert (await relay.send()).startswith("451")


async def test_a_missing_socket_defers_mail(start, tmp_path):
    assert (await (await start(next_hop=f"lmtp+unix:{tmp_path}/gone")).send()).startswith("451")


@pytest.mark.parametrize(
    ("limits", "message", "code"),
    [({"message_bytes": 10}, MESSAGE, 552), ({"received_lines": 1}, b"Received: x\r\n" * 2, 554)],
)
async def test_our_refusals_are_repeated_for_each(sink, start, limits, message, code):
    relay = await start(protocol="lmtp", limits=limits)
    assert await relay.outcomes(*THREE, message=message) == [code] * 3
    assert sink.messages == []


async def test_a_fault_is_repeated_for_each(relay, monkeypatch):
    monkeypatch.setattr(pipeline, "strip", lambda _: 1 / 0)
    assert await relay.outcomes(*THREE) == [451] * 3


async def test_a_fault_in_one_copy_does_not_hide_an_earlier_delivery(relay, monkeypatch):
    monkeypatch.setattr(pipeline, "as_text", lambda verdict, _: 1 / 0 if verdict is SPAM else b"")
    assert await relay.outcomes(*THREE) == [250, 451, 250]


@pytest.mark.parametrize("trouble", [HANG_UP, SILENCE, "what?", "354 odd", "421 4.3.2 closing"], ids=range(5))
async def test_a_next_hop_that_fails_half_way(sink, start, trouble):
    sink.script["."] = lambda rcpt: None if b"<ann@x>" in rcpt else trouble
    relay = await start(protocol="lmtp", limits={"next_hop_seconds": 0.5})
    assert await relay.outcomes(*THREE) == [250, 451, 451]


@pytest.mark.parametrize(
    ("ann", "bob", "code"), [(250, 552, 451), (452, 250, 451), (550, 452, 451), (550, 552, 550)]
)
async def test_one_smtp_reply_for_several_outcomes(sink, start, ann, bob, code):
    sink.script["."] = lambda rcpt: f"{ann if b'ann' in rcpt else bob} so"
    assert await (await start()).outcomes(*THREE) == [code]


async def test_a_recipient_who_is_refused_the_second_time(sink, relay):
    sink.script["RCPT"] = lambda line: "450 busy" if b"RSET" in sink.commands and b"<ann@" in line else None
    assert await relay.outcomes(*THREE) == [450, 250, 250]
    assert [to for to, _ in received(sink)] == ["ann+list@x", "bob@x"]


async def test_spam_is_refused_for_one_recipient_alone(sink, start):
    relay = await start(protocol="lmtp", judge=JUDGE, relay={"reject_above": 0.9})
    assert await relay.outcomes(*THREE) == [250, 550, 250]
    assert [to for to, _ in received(sink)] == ["ann+list@x", "ann@x"]


async def test_xforward_goes_with_each_copy(sink, client):
    await client.ask("XFORWARD NAME=a.example")
    await client.send(MESSAGE, *THREE)
    await client.reply()
    assert sink.commands.count(b"XFORWARD NAME=a.example") == sink.commands.count(b"DATA") + 1 == 3


async def test_scoring_that_fails_or_stalls_keeps_the_verdicts_already_reached(sink, start):
    release = threading.Event()
    judges = {"a@x": lambda: 1 / 0, "b@x": lambda: SPAM, "c@x": release.wait, "d@x": lambda: HAM}
    relay = await start(protocol="lmtp", judge=lambda user: judges[user](), limits={"score_seconds": 0.3})
    await relay.outcomes(*judges)
    release.set()
    assert [data.split()[1] for _, data in received(sink)] == [b"unscored", b"spam", b"unscored", b"unscored"]


@settings(derandomize=True, deadline=None, max_examples=40)
@given(
    st.lists(st.sampled_from([*THREE, "eve@x"]), min_size=1, max_size=8),
    st.fixed_dictionaries({to: st.sampled_from([250, 452, 550]) for to in [*THREE, "eve@x"]}),
)
def test_every_recipient_hears_their_own_outcome_in_order(recipients, codes):
    async def main():
        async with (
            Sink(
                {".": lambda rcpt: "{0}-one\r\n{0} two".format(codes[rcpt[9:-1].decode()])}, lmtp=True
            ) as sink,
            RunningRelay(protocol="lmtp", next_hop=sink.url) as relay,
        ):
            assert await relay.outcomes(*recipients) == [codes[to] for to in recipients]
            assert [to for to, _ in received(sink)] == sorted(to for to in recipients if codes[to] == 250)

    run(main())
