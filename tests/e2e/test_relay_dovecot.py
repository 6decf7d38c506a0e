"""The relay in front of a real Dovecot's LMTP service, over TCP and over its Unix socket."""

import pytest

from nbfilter.verdict import Verdict
from tests.support.dovecot import ANN, Dovecot
from tests.support.relay import HAM, MESSAGE, RunningRelay

BOB, FULL = "bob@example.org", "full@example.org"
PRIVATE = Verdict("Clinic", {"Clinic": 0.9, "spam": 0.1}, folder="Clinic")
QUOTA = "protocol lmtp {\n  mail_plugins = $mail_plugins quota\n}\nplugin {\n  quota = maildir\n}"


@pytest.fixture(scope="module")
def running():
    with Dovecot(users={BOB: "", FULL: "quota_rule=*:bytes=1"}, config=QUOTA) as server:
        yield server


@pytest.fixture
def dovecot(running):
    for path in running.root.glob("home/*/Maildir/new/*"):
        path.unlink()
    return running


@pytest.fixture(params=["tcp", "unix"])
def next_hop(request, dovecot):
    tcp = request.param == "tcp"
    return f"lmtp://127.0.0.1:{dovecot.lmtp_port}" if tcp else f"lmtp+unix:{dovecot.lmtp_socket}"


def inbox(dovecot, user):
    return [path.read_bytes() for path in dovecot.maildir(user).glob("new/*")]


@pytest.mark.parametrize(("protocol", "codes"), [("smtp", [250]), ("lmtp", [250] * 3)])
async def test_each_user_gets_one_copy_with_their_own_headers(dovecot, next_hop, protocol, codes):
    async with RunningRelay({ANN: PRIVATE, BOB: HAM}.get, protocol=protocol, next_hop=next_hop) as relay:
        assert await relay.outcomes(ANN, BOB, ANN, message=MESSAGE + b".\r\n") == codes
    (anns,), (bobs,) = inbox(dovecot, ANN), inbox(dovecot, BOB)
    assert b"\nX-NBFilter-Folder: Clinic\n" in anns and BOB.encode() not in anns
    assert b"\nX-NBFilter-Class: ham\n" in bobs and b"Clinic" not in bobs and ANN.encode() not in bobs
    assert bobs.endswith(MESSAGE.replace(b"\r", b"") + b".\n")


@pytest.mark.parametrize(("protocol", "codes"), [("smtp", [451]), ("lmtp", [250, 552, 250])])
async def test_a_full_mailbox_among_others(dovecot, next_hop, protocol, codes):
    async with RunningRelay(protocol=protocol, next_hop=next_hop) as relay:
        assert await relay.outcomes(ANN, FULL, BOB) == codes
    assert [len(inbox(dovecot, user)) for user in (ANN, FULL, BOB)] == [1, 0, 1]


async def test_parameters_that_dovecot_would_refuse_are_dropped(dovecot, next_hop):
    async with RunningRelay(next_hop=next_hop) as relay:
        client = await relay.connect()
        assert "DSN" not in client.offered
        conversation = {
            "XFORWARD NAME=a.example": "250",
            "MAIL FROM:<> SIZE=70 BODY=8BITMIME SMTPUTF8 RET=HDRS ENVID=x AUTH=<>": "250",
            "RCPT TO:<nobody@example.org>": "550",
            f"RCPT TO:<{ANN}> NOTIFY=NEVER ORCPT=rfc822;{ANN}": "250",
            "DATA": "354",
        }
        assert {line: (await client.ask(line))[:3] for line in conversation} == conversation
        assert (await client.data(MESSAGE)).startswith("250")
    assert len(inbox(dovecot, ANN)) == 1


async def test_one_client_after_another_for_different_users(dovecot, next_hop):
    async with RunningRelay(next_hop=next_hop) as relay:
        assert [await relay.outcomes(user) for user in (ANN, BOB, ANN)] == [[250]] * 3
    assert [len(inbox(dovecot, user)) for user in (ANN, BOB)] == [2, 1]
