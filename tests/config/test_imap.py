from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nbfilter.config.folders import Watch
from nbfilter.config.imap import ImapServer

ACCOUNT = {"imap": "imaps://mail.example.org", "user": "ann", "password_file": "secret"}


@pytest.mark.parametrize(
    ("url", "host", "port", "loopback"),
    [
        ("IMAPS://Mail.Example.org/", "mail.example.org", 993, False),
        ("imap://localhost", "localhost", 143, True),
        ("imap://[::1]:1143", "::1", 1143, True),
        ("imap://127.0.0.1.example.org", "127.0.0.1.example.org", 143, False),
        ("imaps://bücher.example", "xn--bcher-kva.example", 993, False),
    ],
)
def test_addresses(url, host, port, loopback):
    server = ImapServer.parse(url)
    assert (server.host, server.port, server.is_loopback) == (host, port, loopback)


@pytest.mark.parametrize(
    "change",
    [
        {"imap": "mail.example.org"},
        {"imap": "http://mail.example.org:80"},
        {"imap": "imaps://mail.example.org/INBOX"},
        {"imap": "imaps://mail.example.org:0"},
        {"imap": "imaps://ann:hunter2@mail.example.org"},
        {"imap": "", "maildir": "mail"},
        {"maildir": "mail"},
        {"user": None},
        {"login": "ann\r\n"},
        {"password_file": None},
        {"password_command": ("pass",)},
    ],
)
def test_refusals(change):
    with pytest.raises(ValueError, match="imap") as refusal:
        Watch(**ACCOUNT | change)
    assert "hunter2" not in str(refusal.value)


def test_files_start_at_the_configuration():
    watch = Watch(**ACCOUNT, ca_file="ca.pem").resolved(Path("/etc/nb"))
    assert (watch.maildir, watch.password_file, watch.ca_file) == ("", "/etc/nb/secret", "/etc/nb/ca.pem")


@settings(derandomize=True)
@given(st.text("ab.:/[]@1 é"))
def test_any_address_is_whole_or_refused(rest):
    try:
        server = ImapServer.parse(f"imaps://{rest}")
    except ValueError:
        return
    assert server.host
    assert 0 < server.port < 65536
