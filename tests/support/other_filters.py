"""The real SpamAssassin and rspamd, set to call every message spam, with no look-up on the network."""

import re
import socket
import struct
import subprocess
import time
from contextlib import contextmanager, suppress

from tests.support.servers import free_ports, require

# One process marks every file. Of the shipped rules, it loads only the report's text and the fields.
_MARK_UP = r"""
use Mail::SpamAssassin;
my ($folder, $settings, @files) = @ARGV;
my $filter = Mail::SpamAssassin->new({local_tests_only => 1, dont_copy_prefs => 1,
    userprefs_filename => "$folder/none", userstate_dir => $folder, post_config_text => $settings,
    rules_filename => "/usr/share/spamassassin/10_default_prefs.cf"});
for my $file (@files) {
    open my $in, "<:raw", $file or die $!;
    my $status = $filter->check($filter->parse(do { local $/; <$in> }));
    open my $out, ">:raw", $file or die $!;
    print $out $status->rewrite_mail;
    $status->finish;
}
"""
_EVERYTHING_IS_SPAM = """
dns_available no
use_bayes 0
util_rb_tld com
header ANY_MESSAGE ALL =~ /./
describe ANY_MESSAGE Every message matches, and this description is long enough to be folded
score ANY_MESSAGE 7.5
"""
_RSPAMD = """
options {{
    tempdir = "{folder}"; hs_cache_dir = "{folder}"; disable_hyperscan = true; disable_monitoring = true;
    url_tld = "{folder}/suffixes";
    dns {{ nameserver = ["127.0.0.1:{no_dns}"]; }}
}}
logging {{ type = "file"; filename = "{folder}/log"; level = "notice"; }}
lua = "{folder}/rules.lua";
actions {{ reject = 100; rewrite_subject = 5; subject = "{subject}"; }}
modules {{ path = "/usr/share/rspamd/plugins/milter_headers.lua"; }}
milter_headers {{ {headers} }}
worker "rspamd_proxy" {{
    bind_socket = "127.0.0.1:{milter}"; count = 1; milter = true;
    upstream "local" {{ default = true; self_scan = true; }}
}}
"""
_EVERY_FIELD = """
extended_spam_headers = true; skip_local = false; skip_authenticated = false;
use = ["x-spamd-bar", "x-spam-level", "x-spam-status", "authentication-results"];
"""
_RSPAMD_RULE = "rspamd_config.ANY_MESSAGE = {callback = function() return true end, score = 7.5}\n"


def spamassassin(folder, messages, settings):
    require("spamassassin")
    files = [folder / f"{number}.eml" for number in range(len(messages))]
    for file, raw in zip(files, messages, strict=True):
        file.write_bytes(raw)
    command = ["perl", "-e", _MARK_UP, folder, _EVERYTHING_IS_SPAM + settings, *files]
    subprocess.run(command, check=True, timeout=300)
    return [file.read_bytes() for file in files]


@contextmanager
def rspamd(folder, subject, headers=_EVERY_FIELD):
    """Gives a function that passes a message through rspamd's milter, and makes the changes it asks for."""
    program = require("rspamd")
    milter, no_dns = free_ports(2)
    (folder / "suffixes").write_text("com\n")  # The whole list takes ten seconds to compile.
    (folder / "rules.lua").write_text(_RSPAMD_RULE)
    settings = _RSPAMD.format(folder=folder, subject=subject, milter=milter, no_dns=no_dns, headers=headers)
    (folder / "rspamd.conf").write_text(settings)
    places = [f"--var={name}={folder}" for name in ("DBDIR", "RUNDIR", "LOGDIR", "LOCAL_CONFDIR")]
    command = [program, "--no-fork", "--insecure", "-c", folder / "rspamd.conf", *places]
    with subprocess.Popen(command) as server:
        try:
            yield lambda raw: _through_milter(milter, raw)
        finally:
            server.terminate()


def _connect(port):
    for _ in range(300):
        with suppress(ConnectionRefusedError):
            return socket.create_connection(("127.0.0.1", port), timeout=30)
        time.sleep(0.1)
    raise TimeoutError("rspamd did not start")


def _through_milter(port, raw):
    head, _, body = raw.partition(b"\n\n")
    fields = re.findall(rb"(?m)^([!-9;-~]+): ?(.*(?:\n[ \t].*)*)", head)
    packets = [
        b"O" + struct.pack(">III", 6, 0x1FF, 0x1FFFFF),
        b"DCj\0mx.example.org\0",
        b"Cclient\x004\x00\x19192.0.2.1\0",
    ]
    packets += [
        b"M<a@example.net>\0",
        b"R<b@example.org>\0",
        *[b"L%b\0%b\0" % field for field in fields],
        b"N",
    ]
    packets += [b"B" + body[at : at + 60000] for at in range(0, len(body), 60000)] + [b"E"]
    with _connect(port) as link, link.makefile("rb") as replies:
        link.sendall(b"".join(struct.pack(">I", len(packet)) + packet for packet in packets))
        while (reply := replies.read(struct.unpack(">I", replies.read(4))[0]))[:1] not in b"acdrty":
            kind = reply[:1]
            if kind in b"him":
                name, value = reply[1 if kind == b"h" else 5 :].split(b"\0")[:2]
                same = [at for at, field in enumerate(fields) if field[0].lower() == name.lower()]
                at = same[0] if kind == b"m" and same else len(fields)
                fields[at : at + 1] = [(name, value.replace(b"\r\n", b"\n"))] if value else []
    return b"".join(b"%b: %b\n" % field for field in fields) + b"\n" + body
