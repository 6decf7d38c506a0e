"""The relay between two ports of a private Postfix, whose only route ends at a sink on loopback."""

import asyncio
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.support.relay import MESSAGE, RunningRelay
from tests.support.servers import free_ports, require
from tests.support.smtp import Client, Sink, until

MAIN = """\
compatibility_level = 3.6
queue_directory = {home}/queue
data_directory = {home}/data
maillog_file = {home}/log
maillog_file_prefixes = {home}
myhostname = mx.example.org
inet_protocols = ipv4
mynetworks = 127.0.0.1
mydestination =
alias_maps =
smtpd_peername_lookup = no
smtp_dns_support_level = disabled
smtp_send_xforward_command = yes
smtpd_authorized_xforward_hosts = 127.0.0.1
default_transport = smtp:[127.0.0.1]:{sink}
"""
MASTER = """\
127.0.0.1:{front} inet n - n - - smtpd -o {hook}
127.0.0.1:{back} inet n - n - - smtpd
cleanup unix n - n - 0 cleanup
qmgr unix n - n 300 1 qmgr
rewrite unix - - n - - trivial-rewrite
postlog unix-dgram n - n - 1 postlogd
defer unix - - n - 0 bounce
trace unix - - n - 0 bounce
""" + "".join(f"{name} unix - - n - - {name}\n" for name in ("smtp", "bounce", "proxymap", "anvil", "scache"))


@pytest.fixture
def postfix():
    program = require("postfix", root=True)
    # Not tmp_path, which Postfix's own account cannot enter.
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        home.chmod(0o755)
        for name in ("etc", "queue", "data"):
            (home / name).mkdir()
        shutil.chown(home / "data", "postfix")

        def start(**values):
            for name, text in (("main.cf", MAIN), ("master.cf", MASTER)):
                (home / "etc" / name).write_text(text.format(home=home, **values))
                os.utime(home / "etc" / name, (0, 0))  # Postfix waits for a fresh file to settle.
            subprocess.run([program, "-c", home / "etc", "start"], check=True)

        yield start
        subprocess.run([program, "-c", home / "etc", "stop"], check=False)


@pytest.mark.parametrize("hook", ["content_filter=smtp:[127.0.0.1]:{}", "smtpd_proxy_filter=127.0.0.1:{}"])
async def test_mail_passes_through_postfix_with_its_envelope(postfix, hook):
    front, back = free_ports(2)
    message = MESSAGE + ".dot, café\r\n".encode()
    async with Sink() as sink, RunningRelay(next_hop=f"smtp://127.0.0.1:{back}") as relay:
        await asyncio.to_thread(
            postfix, front=front, back=back, sink=sink.port, hook=hook.format(relay.address)
        )
        client = await Client.connect(front)
        await client.ask("MAIL FROM:<> BODY=8BITMIME SMTPUTF8 ENVID=Id7")
        await client.ask("RCPT TO:<zoë@example.org> NOTIFY=NEVER")
        await client.ask("DATA")
        assert (await client.data(b"X-NBFilter-Class: spam\r\n" + message)).startswith("250")
        client.close()
        await until(lambda: sink.messages)
    ((mail, (rcpt,), data),) = sink.messages
    assert {b"FROM:<>", b"BODY=8BITMIME", b"SMTPUTF8", b"ENVID=Id7"} <= set(mail.split())
    assert {"TO:<zoë@example.org>".encode(), b"NOTIFY=NEVER"} <= set(rcpt.split())
    assert [line for line in data.splitlines() if b"-Class:" in line] == [b"X-NBFilter-Class: ham"]
    assert data.partition(b"\r\n\r\n")[2] == message.partition(b"\r\n\r\n")[2]
