"""The peers' servers, trained, with Bayes alone and nothing that looks beyond loopback.

One that fails, or gives no Bayes verdict, is an NBFilterError.
"""

import os
import shutil
import socket
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from benchmarks.speed import scripts
from benchmarks.speed.bench import Bench
from benchmarks.speed.generator import Script, play
from benchmarks.speed.programs import Service, as_root, free_port, running, timed
from benchmarks.streams import Message
from nbfilter.errors import NBFilterError
from nbfilter.verdict import HAM, SPAM

# There is no `modules` or `lua` entry and no filter, so no rule, map or plugin is loaded. The classifier is
# the stock one, less its minimum of 200 lessons.
_RSPAMD = """\
options {{
  filters = ""; pidfile = "{root}/pid"; tempdir = "{root}"; hs_cache_dir = "{cache}";
  disable_monitoring = true;
  url_tld = "/usr/share/rspamd/effective_tld_names.dat";
  dns {{ nameserver = ["127.0.0.1:{resolver}"]; }}
}}
logging {{ type = "console"; level = "error"; }}
actions {{ reject = 15; add_header = 6; }}
group "statistics" {{ symbols {{ BAYES_SPAM {{ weight = 5.1; }} BAYES_HAM {{ weight = -3.0; }} }} }}
classifier "bayes" {{
  tokenizer {{ name = "osb"; }}
  cache {{ type = "redis"; }}
  backend = "redis"; servers = "127.0.0.1:{redis}"; timeout = 10s;
  new_schema = true; min_tokens = 11; min_learns = 1;
  statfile {{ symbol = "BAYES_HAM"; spam = false; }}
  statfile {{ symbol = "BAYES_SPAM"; spam = true; }}
}}
worker "normal" {{ bind_socket = "127.0.0.1:{scanner}"; count = 2; }}
worker "controller" {{ bind_socket = "127.0.0.1:{controller}"; secure_ip = "127.0.0.1"; }}
"""

_SPAMASSASSIN = """\
include /usr/share/spamassassin/20_aux_tlds.cf
include /usr/share/spamassassin/60_bayes_stopwords.cf
bayes_path {root}/bayes
bayes_auto_learn 0
bayes_auto_expire 0
bayes_min_ham_num 1
bayes_min_spam_num 1
dns_available no
dns_server 127.0.0.1:{resolver}
body BAYES_ANY eval:check_bayes('0.00', '1.00')
tflags BAYES_ANY learn
score BAYES_ANY 1
"""
# It learns too slowly to be given them all.
_SPAMASSASSIN_LESSONS = 500


class Rspamd(NamedTuple):
    scanner: Service
    redis: Service

    def script(self, mail: Sequence[bytes], good: bytes = b'"score"') -> Script:
        """Its scanner closes the connection after each reply."""
        return scripts.http(self.scanner.port, mail, "/checkv2", good)._replace(reconnect=True)


@contextmanager
def rspamd(mail: Sequence[Message], cache: Path) -> Iterator[Rspamd]:
    """Its first start is slow, for it compiles a list of domains into `cache`."""
    _hand_over(cache)
    ports = {name: free_port() for name in ("resolver", "redis", "scanner", "controller")}
    with home() as root:
        (root / "rspamd.conf").write_text(_RSPAMD.format(root=root, cache=cache, **ports))
        folders = [f"--var={name}={root}" for name in ("CONFDIR", "LOCAL_CONFDIR", "DBDIR", "RUNDIR")]
        account = as_root("-u", "nobody", "-g", "nogroup")
        store = ["redis-server", "--bind", "127.0.0.1", "--port", str(ports["redis"]), "--save", ""]
        with (
            running([*store, "--dir", root], ports["redis"]) as redis,
            running(["rspamd", "-f", "-c", root / "rspamd.conf", *folders, *account], ports["scanner"]) as up,
        ):
            for name in (SPAM, HAM):
                # It declines some lessons, such as those with few words.
                lessons = [raw for label, raw in mail if label == name]
                script = scripts.http(ports["controller"], lessons, f"/learn{name}", b"HTTP")
                play(script._replace(reconnect=True), 2)
            server = Rspamd(up, redis)
            _require_bayes("rspamd", server.script([raw for _, raw in mail[:20]], b"BAYES_"))
            yield server


@contextmanager
def spamassassin(bench: Bench) -> Iterator[Service]:
    mail, port = bench.taught[:: len(bench.taught) // _SPAMASSASSIN_LESSONS or 1], free_port()
    with home() as root:
        (root / "rules").mkdir()
        plugins = "".join(f"loadplugin Mail::SpamAssassin::Plugin::{name}\n" for name in ("Check", "Bayes"))
        (root / "init.pre").write_text(plugins)
        (root / "rules/bayes.cf").write_text(_SPAMASSASSIN.format(root=root, resolver=free_port()))
        options = ["-L", f"--configpath={root}/rules", f"--siteconfigpath={root}"]
        for label, path in bench.by_class(mail).items():
            timed(["sa-learn", *options, f"--prefspath={root}/prefs", f"--{label}", path / "cur"])
        _hand_over(root)
        options += [
            "-x",
            "--syslog=stderr",
            "--min-children=2",
            "--max-children=2",
            "--max-conn-per-child=100000",
        ]
        with running(["spamd", *options, f"--listen=127.0.0.1:{port}", *as_root("-u", "nobody")], port) as up:
            script = scripts.spamd(port, [raw for _, raw in mail[:20]])
            scored = [[steps[0]._replace(good=b"; 1.0 /")] for steps in script.messages]
            _require_bayes("spamd", script._replace(messages=scored))
            yield up


def redis_bytes(redis: Service) -> int:
    with socket.create_connection(("127.0.0.1", redis.port)) as link, link.makefile("rb") as replies:
        link.sendall(b"INFO memory\r\n")
        return next(int(line.partition(b":")[2]) for line in replies if line.startswith(b"used_memory:"))


def _require_bayes(name: str, script: Script) -> None:
    """A peer that skipped its classifier would be timed doing nothing."""
    for steps in script.messages:
        with suppress(NBFilterError):
            play(script._replace(messages=[steps]), 1)
            return
    raise NBFilterError(f"{name} gives no Bayes verdict")


@contextmanager
def home() -> Iterator[Path]:
    with TemporaryDirectory(prefix="nbfilter-peer-") as folder:
        _hand_over(Path(folder))
        yield Path(folder)


def _hand_over(root: Path) -> None:
    if os.geteuid() == 0:
        for path in (root, *root.rglob("*")):
            shutil.chown(path, "nobody")
