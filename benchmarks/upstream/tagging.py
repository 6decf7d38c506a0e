"""What the real rspamd and SpamAssassin write in X-Spam-Status, with their shipped rules and no look-ups.

Neither has a trained Bayes. Answers are kept in a file, a line each, so a run that is stopped goes on from
there. A program that fails is an NBFilterError.
"""

import json
import socket
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path

from benchmarks.speed.programs import as_root, free_port, running
from benchmarks.speed.rivals import home
from benchmarks.streams import Message
from nbfilter.errors import NBFilterError
from nbfilter.message.fields import split_fields

Tagger = Callable[[bytes], str]

# Only the modules that need no DNS, map or Redis. Every message of an archive is dated in the past.
_RSPAMD = """\
options {{
  filters = "chartable,regexp"; pidfile = "{root}/pid"; tempdir = "{root}"; hs_cache_dir = "{root}";
  disable_monitoring = true; disable_hyperscan = true; check_all_filters = true;
  url_tld = "/usr/share/rspamd/effective_tld_names.dat";
  dns {{ nameserver = ["127.0.0.1:{resolver}"]; timeout = 0.01s; retransmits = 1; }}
}}
logging {{ type = "console"; level = "error"; }}
lua = "/usr/share/rspamd/rules/rspamd.lua";
.include "/etc/rspamd/actions.conf"
.include "/etc/rspamd/groups.conf"
.include "/etc/rspamd/composites.conf"
group "archive" {{ symbols {{ DATE_IN_PAST {{ weight = 0; }} }} }}
modules {{
  path = "/usr/share/rspamd/plugins/milter_headers.lua"; path = "/usr/share/rspamd/plugins/maillist.lua";
  path = "/usr/share/rspamd/plugins/mime_types.lua"; path = "/usr/share/rspamd/plugins/once_received.lua";
}}
maillist {{ symbol = "MAILLIST"; }}
mime_types {{ file = "/etc/rspamd/maps.d/mime_types.inc"; }}
once_received {{ symbol = "ONCE_RECEIVED"; }}
milter_headers {{ use = ["x-spam-status"]; skip_local = false; }}
worker "normal" {{ bind_socket = "127.0.0.1:{scanner}"; count = 1; }}
"""
_SPAMASSASSIN = ["dns_available no", "use_bayes 0", "report_safe 0"]
# What spamc passes by without asking.
_LARGEST = 500 * 1024


@contextmanager
def rspamd() -> Iterator[Tagger]:
    port = free_port()

    def status(raw: bytes) -> str:
        link = HTTPConnection("127.0.0.1", port)
        link.request("POST", "/checkv2", raw)
        added = json.load(link.getresponse()).get("milter", {}).get("add_headers", {})
        link.close()
        field = added.get("X-Spam-Status", {"value": ""})
        return str((field[0] if isinstance(field, list) else field)["value"])

    with home() as root:
        (root / "rspamd.conf").write_text(_RSPAMD.format(root=root, resolver=free_port(), scanner=port))
        folders = [f"--var={name}={root}" for name in ("LOCAL_CONFDIR", "DBDIR", "RUNDIR")]
        account = as_root("-u", "nobody", "-g", "nogroup")
        with running(["rspamd", "-f", "-c", root / "rspamd.conf", *folders, *account], port):
            yield status


@contextmanager
def spamassassin() -> Iterator[Tagger]:
    port = free_port()

    def status(raw: bytes) -> str:
        if len(raw) > _LARGEST:
            return ""
        with socket.create_connection(("127.0.0.1", port)) as link, link.makefile("rb") as reply:
            link.sendall(b"HEADERS SPAMC/1.5\r\nContent-length: %d\r\n\r\n%b" % (len(raw), raw))
            fields, _ = split_fields(reply.read().partition(b"\r\n\r\n")[2])
        return " ".join(dict(fields).get(b"x-spam-status", b"").decode().split())

    options = ["-L", "-x", "--syslog=null", "--max-children=1", "--max-conn-per-child=100000"]
    options += [f"--cf={line}" for line in _SPAMASSASSIN]
    with running(["spamd", *options, f"--listen=127.0.0.1:{port}", *as_root("-u", "nobody")], port):
        yield status


TAGGERS = {"rspamd": rspamd, "spamassassin": spamassassin}


def statuses(program: str, mail: Sequence[Message], cache: Path) -> list[str]:
    """One for each message, which is empty if the program passed it by."""
    known = cache.read_text().splitlines() if cache.exists() else []
    if len(known) < len(mail):
        with TAGGERS[program]() as status, cache.open("a", buffering=1) as kept:
            for _, raw in mail[len(known) :]:
                known.append(status(raw))
                kept.write(known[-1] + "\n")
    if not any(known):
        raise NBFilterError(f"{program} wrote no X-Spam-Status")
    return known[: len(mail)]
