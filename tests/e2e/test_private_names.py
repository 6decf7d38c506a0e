"""A user's folder names reach the mailbox through the real Postfix, and reach nobody else."""

import asyncio
import os
import pwd
import socket

import pytest

from nbfilter.verdict import Cause, Decider, Verdict
from tests.support.dovecot import Dovecot
from tests.support.milter import MilterClient
from tests.support.postfix import Postfix
from tests.support.recipes import recipe
from tests.support.relay import MESSAGE, RunningRelay
from tests.support.servers import free_ports
from tests.support.smtp import Sink, until

# Names long enough, and far enough from ASCII, that both fields are folded.
FOLDERS = {f"divorce {number} {'é' * 30}": 0.2 for number in range(5)}
OWN = Verdict(next(iter(FOLDERS)), FOLDERS, folder=next(iter(FOLDERS)))
SHARED = Verdict("ham", {"ham": 1.0, "spam": 0.0}, cause=Cause(Decider.LIST, "@partner.example"))


def judge(user):
    return OWN if user else SHARED


def socket_of(account):
    """A socket belongs to whoever made it."""
    os.seteuid(pwd.getpwnam(account).pw_uid)
    try:
        return socket.socket()
    finally:
        os.seteuid(0)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can connect as another account")
@pytest.mark.parametrize("has_netlink", [True, False])
@pytest.mark.parametrize(
    ("settings", "is_server"),
    [({}, False), ({"trusted_accounts": ("nobody",)}, True), ({"trusted_peers": ("127.0.0.1",)}, True)],
)
async def test_another_account_gets_nothing_private(settings, is_server, has_netlink, monkeypatch, caplog):
    if not has_netlink:
        monkeypatch.setattr(socket, "AF_NETLINK", socket.AF_UNSPEC)
    async with RunningRelay(judge, protocol="milter", **settings) as running:
        sock = socket_of("nobody")
        sock.connect(("127.0.0.1", running.address))
        client = MilterClient(*await asyncio.open_connection(sock=sock))
        await client.negotiate()
        tagged = await client.send(MESSAGE)
        client.writer.close()
    assert (b"divorce" in tagged) == is_server and b"partner" not in tagged
    assert ("the account nobody" in caplog.text) != is_server
    assert "divorce" not in caplog.text


@pytest.mark.parametrize("protocol", ["milter", "smtp"])
async def test_postfix_gets_the_names_and_its_notices_hold_none(protocol):
    (back,) = free_ports(1)
    async with (
        Sink(extensions=()) as sink,
        RunningRelay(judge, protocol=protocol, next_hop=f"smtp://127.0.0.1:{back}") as running,
    ):
        sink.script["RCPT"] = lambda line: "552 5.2.2 Full" if b"full@" in line else None
        if protocol == "milter":
            postfix = Postfix(sink=sink.port)
            postfix.shell(recipe("milter.md", "milter.sh", {"10027": running.address}))
        else:
            master = recipe("postfix.md", "after-queue.master.cf", {"10026": back})
            options = [f"content_filter=nbfilter:[127.0.0.1]:{running.address}"]
            postfix = Postfix(master=master, options=options, sink=sink.port)
        postfix.shell(recipe("postfix.md", "notices.sh"))
        for name in ("main.cf", "master.cf"):
            os.utime(postfix.config / name, (0, 0))  # Postfix waits for a fresh file to settle.
        with postfix:
            await asyncio.to_thread(postfix.send, MESSAGE, rcpt_options=["NOTIFY=SUCCESS"])
            for returned in ("RET=FULL", "RET=HDRS"):
                await asyncio.to_thread(postfix.send, MESSAGE, "full@example.org", mail_options=[returned])
            await until(lambda: len(sink.messages) == 4)

    (delivered,) = [each.data for each in sink.messages if b"ann@" in each.rcpts[0]]
    assert b"\n divorce" in delivered and b"\n =?utf-8?b?" in delivered
    for notice in (each.data for each in sink.messages if b"sender@" in each.rcpts[0]):
        assert b"Subject: lunch" in notice
        assert not [each for each in (b"X-NBFilter", b"divorce", b"=?utf-8?b?") if each in notice]


@pytest.mark.parametrize(("flag", "service"), [("-e", ""), ("-P", "smtp/unix/")])
async def test_mail_that_postfix_forwards_holds_no_names(flag, service):
    async with Sink() as sink, RunningRelay(judge, protocol="milter") as running:
        main = f"""
virtual_alias_maps = inline:{{ {{ann@example.org = ann@example.org, ann@work.example}} }}
transport_maps = inline:{{ example.org=relay:[127.0.0.1]:{sink.port} }}"""
        postfix = Postfix(main, "relay unix - - n - - smtp", sink=sink.port)
        postfix.run("postconf", flag, f"{service}smtp_header_checks=regexp:{postfix.root}/own")
        (postfix.root / "own").write_text("/^Subject:/ PREPEND X-Own: yes\n")
        postfix.shell(recipe("milter.md", "milter.sh", {"10027": running.address}))
        postfix.shell(recipe("postfix.md", "forwards.sh") * 2)
        for name in ("main.cf", "master.cf"):
            os.utime(postfix.config / name, (0, 0))  # Postfix waits for a fresh file to settle.
        with postfix:
            await asyncio.to_thread(postfix.send, MESSAGE)
            await until(lambda: len(sink.messages) == 2)

    kept, forwarded = (each.data for each in sorted(sink.messages, key=lambda each: each.rcpts))
    assert b"\n divorce" in kept and b"\n =?utf-8?b?" in kept
    assert b"\nX-Own: yes\r\nSubject: lunch\r\n" in forwarded
    assert not [each for each in (b"X-NBFilter", b"divorce", b"=?utf-8?b?") if each in forwarded]


@pytest.mark.parametrize("rule", ['redirect "ann@work.example";', 'require "reject"; reject "No";'])
def test_what_sieve_sends_holds_no_names(rule):
    fields = b"X-NBFilter-Class: ham\nX-NBFilter-Posteriors: ham=1.000;\n divorce=0.000\n"
    body = b"Why this?\nX-NBFilter-Class: spam\n \xe9\n"
    server = Dovecot()
    sent, recorder = server.root / "home/message", server.root / "recorder"
    recorder.write_text(f"#!/bin/sh\n/bin/cat > {sent}\n")
    wrapper = server.root / "nbfilter-sendmail"
    wrapper.write_text(recipe("filing.md", wrapper.name, {"/usr/sbin/sendmail": recorder}))
    for program in (recorder, wrapper):
        program.chmod(0o755)
    server.configure(recipe("filing.md", "sendmail.conf"))
    with server:
        server.sieve(rule)
        server.deliver(fields + b"From: kim@example.net\nSubject: lunch\n\n" + body)
        message = sent.read_bytes().replace(b"\r\n", b"\n")
    assert b"\nSubject: lunch\n" in message and message.endswith(body) == ("redirect" in rule)
    assert b"divorce" not in message and b"X-NBFilter" not in message.removesuffix(body)


async def test_postfix_refuses_no_crowded_header_and_delivers_no_forgery():
    crowd, forgery = (
        b"".join(b"X-%d: a\r\n" % number for number in range(2000)),
        b"X-NBFilter-Folder: Bank\r\n",
    )
    async with Sink() as sink, RunningRelay(protocol="milter") as running:
        with Postfix(f"smtpd_milters = inet:127.0.0.1:{running.address}", sink=sink.port) as postfix:
            await asyncio.to_thread(postfix.send, forgery * 1200 + MESSAGE)
            await asyncio.to_thread(postfix.send, crowd + forgery + MESSAGE)
            await until(lambda: sink.messages)
            assert len(list((postfix.root / "queue/hold").iterdir())) == 1
    (message,) = sink.messages
    assert crowd in message.data and b"Bank" not in message.data
