"""The `http` listener of the real daemon."""

import json
import os
import signal
import socket
from base64 import b64encode
from contextlib import closing
from http.client import HTTPConnection

import pytest

from nbfilter.engine.filter import Filter
from tests.support.daemon import Daemon, complaint, eventually, nbfilter
from tests.support.letters import letter, train

TOKEN = "a-token-for-the-tests"
BEARER = {"Authorization": f"Bearer {TOKEN}"}
CONFIG = """
database = "db"
workers = 2
limits = {message_bytes = 100000, connections = 5}
listen = [
    {address = "127.0.0.1:0", next_hop = "maildir:mail/{user}", create_maildirs = true},
    {protocol = "http", address = "127.0.0.1:0", token_file = "token"},
    {protocol = "http", address = "127.0.0.1:0"},
    {protocol = "http", address = "127.0.0.1:0", allowed_peers = ["192.0.2.1"]},
]
watch = [{maildir = "mail/{user}"}]
"""


def configured(folder):
    (folder / "token").write_bytes(b"\xef\xbb\xbf%s\r\n" % TOKEN.encode())
    (folder / "config.toml").write_text(CONFIG)
    return "--config", folder / "config.toml"


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    folder = tmp_path_factory.mktemp("http")
    with Filter(folder / "db") as model:
        train(model)
        with Daemon(*configured(folder)) as daemon:
            daemon.folder, daemon.history = folder, model.history()
            yield daemon


def ask(daemon, path, body=None, headers=BEARER, listener=1):
    with closing(HTTPConnection("127.0.0.1", daemon.ports[listener], timeout=30)) as client:
        client.request("GET" if body is None else "POST", path, body, headers)
        response = client.getresponse()
        data = response.read()
    return response.status, json.loads(data) if "json" in response.getheader("Content-Type", "") else data


def metric(daemon, name):
    lines = ask(daemon, "/metrics", headers={})[1].decode().splitlines()
    return float(dict(line.rsplit(" ", 1) for line in lines)[f"nbfilter_{name}"])


def test_classify_learn_and_forget(daemon):
    raw = letter("spam", 700)
    assert ask(daemon, "/classify", raw)[1]["class"] == "spam"
    learned = {"outcome": "learned", "was": None, "now": "offers"}
    assert ask(daemon, "/learn?class=offers&user=Bob+x@example.org", raw) == (200, learned)
    assert "offers" in ask(daemon, "/classify?user=bob@example.org", raw)[1]["posteriors"]
    assert ask(daemon, "/forget?user=bob@example.org", raw)[1]["outcome"] == "forgotten"
    (verdict,) = eventually(lambda: daemon.history.recent_verdicts(user="bob@example.org"))
    assert (verdict.via, verdict.message_id) == ("http", "<700@spam.example>")
    text = ask(daemon, "/metrics")[1]
    assert b"offers" not in text and b"bob" not in text


@pytest.mark.parametrize(
    ("path", "body", "headers", "status"),
    [
        ("/classify", b"x", {}, 401),
        ("/classify", b"x", {"Authorization": "Bearer é"}, 401),
        ("/classify", b"x", {"Authorization": "Basic é"}, 401),
        ("/classify", b"x", BEARER | {"Origin": "http://other.example"}, 403),
        ("/classify", b"x", BEARER | {"Sec-Fetch-Site": "same-site"}, 403),
        ("/classify", b"x", BEARER | {"Content-Encoding": "gzip"}, 415),
        ("/classify", b"x" * 100_001, BEARER, 413),
        ("/classify", [b"x" * 60_000] * 2, BEARER, 413),
        ("/classify", b"", BEARER, 400),
        ("/learn", b"x", BEARER, 400),
        ("/learn?class=unsure", b"x", BEARER, 400),
        ("/learn?class=spam&usr=ann", b"x", BEARER, 400),
        ("/learn?class=spam&user=", b"x", BEARER, 400),
    ],
    ids=lambda value: str(value)[:30],
)
def test_refusals_say_why(daemon, path, body, headers, status):
    got, reply = ask(daemon, path, body, headers)
    assert got == status and reply["error"]


def test_a_browser_gives_the_token_as_a_password(daemon):
    assert (
        ask(daemon, "/", headers={"Authorization": b"Basic " + b64encode(b"me:" + TOKEN.encode())})[0] == 200
    )


def test_a_page_that_is_refused_is_still_a_page(daemon):
    for path, listener, status in (("/search", 1, 401), ("/senders", 2, 403)):
        got, body = ask(daemon, path, headers={}, listener=listener)
        assert got == status and b"<code>token</code>" in body


def test_with_no_token_only_health_and_metrics_answer(daemon):
    assert [ask(daemon, path, listener=2)[0] for path in ("/healthz", "/metrics", "/")] == [200, 200, 403]


def test_a_peer_that_is_not_allowed_is_turned_away(daemon):
    with socket.create_connection(("127.0.0.1", daemon.ports[3])) as sock:
        assert sock.recv(100).startswith(b"HTTP/1.1 403")


def test_a_damaged_request_keeps_the_token_out_of_the_log(daemon):
    assert ask(daemon, "/", headers={"Authorization": f"Bearer {TOKEN}\x01"})[0] == 400
    assert "not valid HTTP" in daemon.output and TOKEN not in daemon.output


def test_silent_clients_give_way(daemon):
    silent = [socket.create_connection(("127.0.0.1", daemon.ports[1])) for _ in range(20)]
    assert ask(daemon, "/healthz")[0] == 200
    for sock in silent:
        sock.close()


def test_mail_and_moves_reach_the_history(daemon):
    daemon.send(letter("ham", 701))
    (verdict,) = eventually(lambda: daemon.history.recent_verdicts(user="ann@example.org"))
    assert verdict.label == "ham" and verdict.probability > 0.5
    eventually(lambda: [health for health in daemon.history.watchers() if health.mailboxes == 1])
    root = daemon.folder / "mail/ann@example.org"
    for part in ("tmp", "new", "cur"):
        (root / ".Junk" / part).mkdir(parents=True, exist_ok=True)
    (file,) = (root / "new").iterdir()
    file.rename(root / ".Junk/cur" / f"{file.name}:2,S")
    (correction,) = eventually(lambda: daemon.history.recent_corrections(user="ann@example.org"))
    assert (correction.label, correction.taught) == ("ham", "spam")


def test_metrics_outlive_workers_and_a_reload_reads_the_token_again(tmp_path):
    with Daemon(*configured(tmp_path)) as daemon:
        for number in range(10):
            ask(daemon, "/classify", letter("ham", number))
        eventually(lambda: metric(daemon, "scorings_total") == 10)
        old = daemon.children()
        for child in old:
            os.kill(child, signal.SIGKILL)
        eventually(lambda: len(daemon.children() - old) == 3)
        assert metric(daemon, "scorings_total") == 10
        old = daemon.children()
        (tmp_path / "token").write_text("another-token-altogether")
        daemon.process.send_signal(signal.SIGHUP)
        eventually(lambda: not daemon.children() & old)
        assert ask(daemon, "/")[0] == 401
        assert metric(daemon, "scorings_total") == 10


def test_a_request_in_hand_is_finished_at_shutdown(tmp_path):
    raw = letter("ham")
    with (
        Daemon(*configured(tmp_path)) as daemon,
        closing(HTTPConnection("127.0.0.1", daemon.ports[1])) as client,
    ):
        client.request("POST", "/learn?class=ham", raw[:9], BEARER | {"Content-Length": str(len(raw))})
        ask(daemon, "/healthz")
        daemon.process.terminate()
        eventually(lambda: len(daemon.children()) <= 1)
        client.send(raw[9:])
        assert json.load(client.getresponse())["outcome"] == "learned"
        assert daemon.stop() == 0 and "Traceback" not in daemon.output


def test_doctor_knows_the_listener(daemon, tmp_path):
    listen = f'listen = [{{protocol = "http", address = "127.0.0.1:{daemon.ports[1]}"}}]'
    (tmp_path / "config.toml").write_text(f'database = "db"\n{listen}')
    assert b"%d answers" % daemon.ports[1] in nbfilter("--config", tmp_path / "config.toml", "doctor").stdout


def test_a_weak_token_stops_the_start(tmp_path):
    options = configured(tmp_path)
    (tmp_path / "token").write_text("short")
    assert "16 or more" in complaint(nbfilter(*options, "serve"))


def test_a_client_that_stalls_in_its_body_gives_way(tmp_path):
    arguments = configured(tmp_path)
    settings = CONFIG.replace("workers = 2", "workers = 1").replace(
        "connections = 5", "bytes_in_flight = 100000"
    )
    (tmp_path / "config.toml").write_text(settings)
    with (
        Daemon(*arguments) as daemon,
        socket.create_connection(("127.0.0.1", daemon.ports[1]), 30) as stalled,
    ):
        head = f"POST /classify HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer {TOKEN}\r\n"
        stalled.sendall(f"{head}Content-Length: 100000\r\n\r\n".encode())
        ask(daemon, "/healthz")
        daemon.send(letter("ham"))
        assert stalled.recv(1) == b""
