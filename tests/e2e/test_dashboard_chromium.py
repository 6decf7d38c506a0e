"""The dashboard in a real browser, behind the running daemon and its token.

Screenshots are left in each test's temporary folder.
"""

import socket
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from nbfilter.engine.filter import Filter
from tests.support.chromium import chromium
from tests.support.daemon import Daemon, eventually
from tests.support.dashboard import ANN, MARKUP, live_a_month
from tests.support.letters import crlf_letter, letter, text

TOKEN = "a-token-for-the-tests"
HTTP = f'{{protocol = "http", address = "127.0.0.1:0", token = "{TOKEN}"}}'
SMTP = '{address = "127.0.0.1:0", next_hop = "maildir:mail/{user}", create_maildirs = true}'
PHONE, DESKTOP = 360, 1200
PAGES = ("Overview", "Search", "Users", "Senders", "Compare", "Explain")


def serving(folder, *listeners, more=""):
    settings = f'database = "db"\nworkers = 1\nlisten = [{", ".join((*listeners, HTTP))}]\n{more}'
    (folder / "config.toml").write_text(settings)
    return Daemon("--config", folder / "config.toml")


def log_in(tab, daemon, width=PHONE, scheme="light"):
    """The browser then remembers the token, as it does when it is typed. Gives the dashboard's address."""
    tab.screen(width, scheme=scheme)
    tab.visit(f"http://me:{TOKEN}@127.0.0.1:{daemon.ports[-1]}/")
    tab.visit(site := f"http://127.0.0.1:{daemon.ports[-1]}/")
    return site


@pytest.fixture(scope="module")
def tab(tmp_path_factory):
    with chromium(tmp_path_factory.mktemp("chromium")) as tab:
        yield tab
    assert not tab.complaints


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dashboard")
    (folder / "mail").mkdir()
    more = 'watch = [{maildir = "mail/{user}"}]\nlimits = {message_bytes = 200000}'
    more += '\nupstream = {filter = "rspamd"}'
    with Filter(folder / "db") as model:
        live_a_month(model)
        with serving(folder, SMTP, more=more) as daemon:
            daemon.folder, daemon.model = folder, model
            yield daemon


@pytest.mark.parametrize(
    ("width", "scheme", "colour"),
    [(PHONE, "dark", "rgb(17, 21, 28)"), (DESKTOP, "light", "rgb(245, 246, 248)")],
)
def test_every_page_fits(tab, daemon, tmp_path, width, scheme, colour):
    log_in(tab, daemon, width, scheme)
    for number, name in enumerate(PAGES, 1):
        tab.click(f"nav a:nth-child({number})")
        if name == "Explain":
            body = f"{text('spam', 99, 30)}\n\n{text('travel', 99, 9)} {MARKUP} {'x' * 200}"
            tab.click("button", message=letter("spam", 99, body).decode(), user=ANN)
        if width == PHONE:
            tab.screenshot(tmp_path / f"{name}.png")
        assert tab.value("document.title") == f"{name} · nbfilter" and tab.fits()
        assert tab.value("getComputedStyle(document.body).backgroundColor") == colour


def test_a_sender_that_is_blocked_in_the_browser_goes_to_junk(tab, daemon, tmp_path):
    tab.visit(log_in(tab, daemon) + "senders")
    tab.click("[value=block]", sender="@ham.example", user="kim@example.org")
    tab.screenshot(tmp_path / "senders.png")
    daemon.send(crlf_letter("ham", 800), "kim@example.org")
    assert list(daemon.folder.glob("mail/kim@example.org/.Junk/new/*"))
    tab.click("[value=remove]")
    assert not daemon.model.senders()


def test_missed_spam_that_is_moved_is_counted_and_found(tab, daemon, tmp_path):
    def corrections():
        return sum(daemon.model.history().corrections().values())

    site, before = log_in(tab, daemon), int(tab.texts(".tiles b")[1])
    wanted, maildir = corrections() + 12, daemon.folder / "mail/lee@example.org"
    for number in range(900, 912):
        daemon.send(crlf_letter("ham", number), "lee@example.org")
    for part in ("cur", "new", "tmp"):
        (maildir / ".Junk" / part).mkdir(parents=True, exist_ok=True)
    for file in list(maildir.glob("new/*")):
        file.rename(maildir / ".Junk/cur" / f"{file.name}:2,S")
    eventually(lambda: corrections() == wanted)
    tab.visit(site)
    assert int(tab.texts(".tiles b")[1]) == before + 12
    tab.visit(site + "search")
    tab.click("button", message_id="905@ham.example")
    tab.screenshot(tmp_path / "found.png")
    assert tab.texts(".what .tag") == ["ham", "spam"] and tab.fits()
    assert tab.texts("dd")[-1].startswith("corrected it to spam")
    tab.click(".verdict a")
    assert tab.value("[...document.querySelectorAll('label input')].map(n => n.value)") == [
        "sender2@ham.example",
        "lee@example.org",
    ]


def test_another_site_cannot_submit_a_form(tab, daemon, tmp_path):
    (tmp_path / "index.html").write_text(
        f'<form method=post action="{log_in(tab, daemon)}senders">'
        "<input name=sender value=@pills.example><button name=action value=allow></button></form>"
    )
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)
    ) as other:
        threading.Thread(target=other.serve_forever, args=(0.02,), daemon=True).start()
        tab.visit(f"http://127.0.0.1:{other.server_port}/")
        tab.click("button")
        other.shutdown()
    assert tab.texts(".problem div") == ["A request from another site is refused"]
    assert not daemon.model.senders()


def test_errors_are_pages_that_lead_back(tab, daemon, tmp_path):
    tab.visit(log_in(tab, daemon) + "no/such/page")
    assert tab.texts("h2") == ["404 Not Found"]
    tab.click("nav a:last-child")
    tab.click("button", message="x" * 300_000)
    tab.screenshot(tmp_path / "too-large.png")
    assert tab.texts(".problem div") == ["The message is larger than 200000 bytes"]


def test_a_failing_next_hop_and_a_missing_maildir_are_shown(tab, tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        hop = f"smtp://127.0.0.1:{closed.getsockname()[1]}"
        relay = f'{{address = "127.0.0.1:0", next_hop = "{hop}"}}'
        with serving(tmp_path, relay, more='watch = [{maildir = "gone"}]') as daemon:
            log_in(tab, daemon)
    tab.screenshot(tmp_path / "faults.png")
    assert tab.texts(".problem h2") == ["Mail is not being delivered", "A Maildir cannot be read"]
    assert hop in tab.texts(".problem")[0] and tab.fits()
    assert "nbfilter train" in tab.texts(".next")[0]
