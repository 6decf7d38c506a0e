"""The config and the steps for each set-up. A value that a config cannot hold raises InputError.

Each file in templates/ is the block of that name in the manual, and a test holds the two equal.
"""

import json
import os
import tomllib
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import msgspec

from nbfilter.cli.mta_steps import MTA_STEPS, Step
from nbfilter.config.settings import Config, data_folder
from nbfilter.errors import InputError

# The system unit's StateDirectory and RuntimeDirectory.
_STATE = "/var/lib/nbfilter"
_RUNTIME = "/run/nbfilter"
_VIRTUAL_MAILDIRS = "/var/vmail/{domain}/{local}/Maildir"
OWN_MAILDIR = "~/Maildir"
FILTER_PROGRAM = "/etc/dovecot/nbfilter/nbfilter-filter"

Table = Mapping[str, object]


class SetUp(NamedTuple):
    """`steps` pairs each instruction with its template, if it has one. `{version}` is Dovecot's."""

    page: str
    steps: Sequence[Step]


_SCRIPTS = (
    "Have Dovecot file the mail (docs/filing.md has procmail too). With its Sieve installed, run:",
    "sieve.sh",
)
_FILING = ("Add to the end of /etc/dovecot/dovecot.conf:", "filing-{version}.conf")
_COMPILING = ("Compile the scripts, and put them to use:", "sievec.sh")
_SENDING = (
    "If users can have Sieve rules, keep their folder names out of what those forward and reject:\n"
    '   see "Forwards and rejections" in docs/filing.md.',
    "",
)


def _behind_a_mail_server(name: str, page: str) -> SetUp:
    return SetUp(page, [*MTA_STEPS[name], _SCRIPTS, _FILING, _COMPILING, _SENDING])


SETUPS = {
    "maildir": SetUp("relay.md", [("Send mail by SMTP to 127.0.0.1:2525.", "")]),
    "after-queue": _behind_a_mail_server("after-queue", "postfix.md"),
    "before-queue": _behind_a_mail_server("before-queue", "postfix.md"),
    "lmtp": _behind_a_mail_server("lmtp", "postfix.md"),
    "milter": _behind_a_mail_server("milter", "milter.md"),
    "spamd": _behind_a_mail_server("spamd", "spamd.md"),
    "procmail": SetUp(
        "procmail-sieve.md",
        [
            ("Write the rules that file mail:", "procmail.sh"),
            ("Add to ~/.procmailrc, above your own rules:", "procmailrc"),
            ("Add to the end of ~/.procmailrc:", "procmailrc.end"),
        ],
    ),
    "sieve": SetUp(
        "procmail-sieve.md",
        [
            _SCRIPTS,
            ("Save as /etc/dovecot/nbfilter/before/1-tag.sieve:", "tag.sieve"),
            (f"Save as {FILTER_PROGRAM}, and make it executable:", "nbfilter-filter"),
            _FILING,
            ("Add to the end of /etc/dovecot/dovecot.conf too:", "filter-{version}.conf"),
            _COMPILING,
            _SENDING,
        ],
    ),
}


def usual_maildir(name: str, system: bool) -> str | None:
    if name == "maildir":
        return os.path.join(_STATE if system else data_folder(), "mail", "{user}")
    if name == "procmail":
        # The system's service may not read each account's own Maildir.
        return None if system else OWN_MAILDIR
    return _VIRTUAL_MAILDIRS


def config_text(name: str, system: bool, maildir: str | None, domains: Sequence[str]) -> str:
    """`system` is for the system unit; otherwise the database is the account's own."""
    if not all(text.isprintable() for text in (maildir or "", *domains)):
        raise InputError("--maildir and --domain must be printable text")
    listeners = _listeners(name, system, maildir, domains)
    tables: list[tuple[str, Table]] = [("", {"database": f"{_STATE}/nbfilter.db"})] if system else []
    tables += [("[[listen]]\n", listener) for listener in listeners]
    if maildir:
        tables.append(("[[watch]]\n", {"maildir": maildir}))
    if domains:
        tables.append(("[relay]\n", {"local_domains": domains}))
    top = f"# nbfilter, set up for {name}. See docs/{SETUPS[name].page}; config.toml lists every setting.\n"
    return toml_text(top, tables)[0]


def toml_text(text: str, tables: Sequence[tuple[str, Table]]) -> tuple[str, Config]:
    """`text` with the tables after it, and the settings that it holds."""
    for heading, table in tables:
        # JSON writes printable strings, booleans and lists as TOML does.
        lines = (f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in table.items())
        text += f"\n{heading}{''.join(lines)}"
    if not text.replace("\n", "").isprintable():
        raise InputError("a setting must be printable text")
    try:
        return text, msgspec.convert(tomllib.loads(text), Config)
    except msgspec.ValidationError as error:
        raise InputError(str(error).partition(" - at `")[0]) from None


def _listeners(name: str, system: bool, maildir: str | None, domains: Sequence[str]) -> list[Table]:
    local = {"protocol": "spamd", "address": f"unix:{_RUNTIME}/spamd.sock" if system else "unix:spamd.sock"}
    if len(domains) == 1:
        local["user_domain"] = domains[0]
    match name:
        case "maildir":
            return [{"address": "127.0.0.1:2525", "next_hop": f"maildir:{maildir}", "create_maildirs": True}]
        case "after-queue" | "before-queue":
            return [{"address": "127.0.0.1:10025", "next_hop": "smtp://127.0.0.1:10026"}]
        case "lmtp":
            dovecot = "lmtp+unix:/run/dovecot/lmtp"
            return [{"protocol": "lmtp", "address": "127.0.0.1:10024", "next_hop": dovecot}]
        case "milter":
            return [{"protocol": "milter", "address": "127.0.0.1:10027"}]
        case "spamd":
            return [local, {"protocol": "spamd", "address": "127.0.0.1:7830"}]
        case _:
            return [local]
