from pathlib import Path

import pytest

from nbfilter.config.listen import Limits, Listen, Relay


@pytest.mark.parametrize(
    ("section", "values", "complaint"),
    [
        (Listen, {"address": "0.0.0.0:25"}, "needs allowed_peers"),
        (Listen, {"address": "[::]:25"}, "needs allowed_peers"),
        (Listen, {"address": "mx.example.org:25"}, "needs allowed_peers"),
        (Listen, {"allowed_peers": ("0.0.0.0/0",)}, "open relay"),
        (Listen, {"allowed_peers": ("lan",)}, "allowed_peers"),
        (Listen, {"address": "127.0.0.1:70000"}, "must look like"),
        (Listen, {"next_hop": "127.0.0.1:25"}, "must look like"),
        (Listen, {"next_hop": "smtp:25"}, "must look like"),
        (Listen, {"next_hop": "maildir:mail/{name}"}, "may hold only"),
        (Listen, {"next_hop": "smtp://127.0.0.1:10025"}, "loop"),
        (Listen, {"next_hop": "lmtp+unix:"}, "must look like"),
        (Listen, {"address": "unix:/run/s", "next_hop": "lmtp+unix:/run/s"}, "loop"),
        (Limits, {"message_bytes": 2**30}, "bytes_in_flight"),
        (Relay, {"hostname": "a\r\nb"}, "host name"),
        (Relay, {"local_domains": ("@example.org",)}, "local_domains"),
    ],
)
def test_bad_values_are_named(section, values, complaint):
    with pytest.raises(ValueError, match=complaint):
        section(**values)


def test_addresses():
    assert Listen(address="[::1]:25").endpoint() == ("::1", 25)
    assert Listen(address="0.0.0.0:25", allowed_peers=("192.0.2.1",)).endpoint() == ("0.0.0.0", 25)


def test_relative_paths_start_at_the_base():
    listen = Listen(address="unix:run/s", next_hop="maildir:mail/{user}").resolved(Path("/srv"))
    assert (listen.address, listen.next_hop) == ("unix:/srv/run/s", "maildir:/srv/mail/{user}")
    assert listen.resolved(Path("/other")) == listen
    assert Listen(next_hop="lmtp+unix:lmtp").resolved(Path("/srv")).next_hop == "lmtp+unix:/srv/lmtp"
    assert Listen().resolved(Path("/srv")) == Listen()
