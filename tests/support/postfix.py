"""A private Postfix on loopback. It uses no DNS, and has no route for mail but those that a test gives it.

with Postfix(main="smtpd_milters = inet:127.0.0.1:9", sink=sink.port) as server:
    server.send(raw, "ann@example.org")
    server.outcomes(1)
"""

import os
import re
import shutil
import smtplib
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

from tests.support.daemon import PATIENCE, eventually
from tests.support.servers import free_ports, require

_MAIN = """\
compatibility_level = 3.6
queue_directory = {root}/queue
data_directory = {root}/data
maillog_file = {root}/log
maillog_file_prefixes = {root}
myhostname = mx.example.org
inet_protocols = ipv4
mynetworks = 127.0.0.1
mydestination =
alias_maps =
alias_database =
smtpd_peername_lookup = no
smtp_dns_support_level = disabled
lmtp_dns_support_level = disabled
in_flow_delay = 0
default_transport = {route}
relay_transport = $default_transport
"""
_MASTER = """\
127.0.0.1:{port} inet n - n - - smtpd{options}
pickup unix n - n 60 1 pickup
cleanup unix n - n - 0 cleanup
qmgr unix n - n 300 1 qmgr
tlsmgr unix - - n 1000? 1 tlsmgr
rewrite unix - - n - - trivial-rewrite
postlog unix-dgram n - n - 1 postlogd
bounce unix - - n - 0 bounce
defer unix - - n - 0 bounce
trace unix - - n - 0 bounce
retry unix - - n - - error
flush unix n - n 1000? 0 flush
showq unix n - n - - showq
anvil unix - - n - 1 anvil
scache unix - - n - 1 scache
"""
_PLAIN_SERVICES = ("smtp", "lmtp", "error", "discard", "proxymap")


class Postfix:
    """Ready on entry and gone on exit. It takes mail on `port`, for any address.

    `main` and `master` are added to main.cf and master.cf, where the last word on a setting or a service
    wins, with @ROOT@ standing for `root` and @PORT@ for `port`. `options` ("name=value") apply to `port`
    alone. Mail with no other route, bounces included, goes to the SMTP port `sink`, or is discarded.
    With a `Sink` in the test's event loop, call the methods that wait through `asyncio.to_thread`.
    """

    def __init__(self, main="", master="", options=(), sink=None):
        self._program = require("postfix", root=True)
        self._cleanup = ExitStack()
        # Not tmp_path, which Postfix's own account cannot enter.
        self.root = Path(self._cleanup.enter_context(tempfile.TemporaryDirectory(prefix="postfix")))
        self.root.chmod(0o755)
        self.config = self.root / "etc"
        for name in ("etc", "queue", "data"):
            (self.root / name).mkdir()
        shutil.chown(self.root / "data", "postfix")
        (self.root / "log").touch()
        (self.port,) = free_ports(1)
        route = f"smtp:[127.0.0.1]:{sink}" if sink else "discard"
        self._write("main.cf", _MAIN.format(root=self.root, route=route), main)
        services = _MASTER.format(port=self.port, options="".join(f" -o {each}" for each in options))
        services += "".join(f"{name} unix - - n - - {name}\n" for name in _PLAIN_SERVICES)
        self._write("master.cf", services, master)

    def __enter__(self):
        with self._cleanup:
            started = subprocess.run([self._program, "-c", self.config, "start"], timeout=PATIENCE)
            assert started.returncode == 0, self.log
            self._cleanup = self._cleanup.pop_all()
        return self

    def __exit__(self, *_):
        with self._cleanup:
            self.run("postfix", "stop")
            print(self.log)  # pytest shows it if the test failed.

    @property
    def log(self):
        return (self.root / "log").read_text(errors="replace")

    def run(self, program, *arguments):
        """What one of Postfix's commands prints: `run("postqueue", "-f")` retries deferred mail."""
        command = [require(program), "-c", self.config, *arguments]
        return subprocess.run(command, capture_output=True, check=True, timeout=PATIENCE).stdout.decode()

    def shell(self, script, stdin=b""):
        """Run a recipe's commands on this Postfix, which need not have started."""
        environment = {"MAIL_CONFIG": str(self.config), "PATH": "/usr/sbin:/usr/bin:/bin"}
        subprocess.run(["sh", "-ec", script], input=stdin, env=environment, check=True, timeout=PATIENCE)

    def client(self, port=None):
        return smtplib.SMTP("127.0.0.1", port or self.port, "client.example", timeout=PATIENCE)

    def send(self, raw, to="ann@example.org", sender="sender@example.net", port=None, **options):
        """`options` are smtplib's `mail_options` and `rcpt_options`."""
        with self.client(port) as client:
            refused = client.sendmail(sender, to, re.sub(rb"\r?\n", b"\r\n", raw), **options)
        assert not refused

    def outcomes(self, count, to=""):
        """The status ("sent", "deferred", "bounced") of each attempt, once there have been `count`."""
        pattern = re.compile(rf" to=<{re.escape(to)}.*? status=(\w+)")
        eventually(lambda: len(pattern.findall(self.log)) >= count)
        return pattern.findall(self.log)

    def _write(self, name, base, extra):
        extra = extra.replace("@ROOT@", str(self.root)).replace("@PORT@", str(self.port))
        (self.config / name).write_text(f"{base}{extra}\n")
        os.utime(self.config / name, (0, 0))  # Postfix waits for a fresh file to settle.
