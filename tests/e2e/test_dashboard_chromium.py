"""The dashboard in a real browser. Screenshots are left in each test's temporary folder."""

import asyncio
import os

import pytest
from aiohttp import web
from selectolax.lexbor import LexborHTMLParser

from nbfilter.engine.filter import Filter
from tests.support.dashboard import ANN, MARKUP, client_of, live_a_month
from tests.support.letters import letter, text
from tests.support.servers import require

FLAGS = "--headless --disable-gpu --disable-background-networking --disable-component-update --no-first-run"
DARK = "--blink-settings=preferredColorScheme=0"
# The pages refuse to be framed and run no script, so this one drives them in a frame of a phone's width,
# from copies that keep the rest of their policy.
DRIVER = """<!doctype html><body style="margin:0">
<iframe width=360 height=2400 style="border:0"></iframe><script>
const frame = document.querySelector("iframe"), seen = [];
frame.onload = () => {
  const page = frame.contentDocument, root = page.documentElement;
  const wide = [root, ...page.querySelectorAll("section")].some(box => box.scrollWidth > box.clientWidth);
  seen.push([page.title, wide ? "overflows" : "fits", getComputedStyle(page.body).backgroundColor].join());
  document.title = seen.join(";");
  if (seen.length == 1) page.querySelector("nav a").click();
  if (seen.length == 2) {
    const asked = new URLSearchParams(location.search), form = page.querySelector("form");
    form.message.value = asked.get("message");
    form.user.value = asked.get("user");
    form.querySelector("button").click();
  }
};
frame.src = "users";
</script>"""


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    with Filter(tmp_path_factory.mktemp("dashboard") / "db") as model:
        live_a_month(model)
        yield model


async def browse(url, folder, *flags):
    """The page once it has loaded, and what the browser logged."""
    browser = await asyncio.create_subprocess_exec(
        require("chromium"),
        *FLAGS.split(),
        *(["--no-sandbox"] if os.getuid() == 0 else []),
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        "--no-proxy-server",
        "--enable-logging=stderr",
        "--virtual-time-budget=5000",
        "--hide-scrollbars",
        "--dump-dom",
        f"--user-data-dir={folder / 'profile'}",
        f"--screenshot={folder / 'page.png'}",
        *flags,
        str(url),
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.PIPE,
    )
    try:
        dom, log = await asyncio.wait_for(browser.communicate(), 60)
    finally:
        if browser.returncode is None:
            browser.kill()
    return LexborHTMLParser(dom), log.decode()


async def test_the_overview_loads_within_its_own_policy(model, tmp_path):
    async with client_of(model) as client:
        page, log = await browse(client.make_url("/"), tmp_path, "--window-size=1200,1000")
    assert len(page.css("svg")) == 2
    assert "CONSOLE" not in log


@pytest.mark.parametrize(
    ("flags", "colour"), [((), "rgb(245, 246, 248)"), ((DARK,), "rgb(17, 21, 28)")], ids=["light", "dark"]
)
async def test_a_phone_visits_each_page_and_pastes_a_message(model, tmp_path, flags, colour):
    async def driver(request):
        return web.Response(text=DRIVER, content_type="text/html")

    async def allow_the_frame(request, response):
        if policy := response.headers.get("Content-Security-Policy"):
            response.headers["Content-Security-Policy"] = policy.replace(
                "ancestors 'none'", "ancestors 'self'"
            )

    message = letter("spam", 99, f"{text('spam', 99, 30)} {text('ham', 99, 9)} {MARKUP} {'x' * 200}").decode()
    client = client_of(model, web.get("/driver", driver))
    client.app.on_response_prepare.append(allow_the_frame)
    async with client:
        url = client.make_url("/driver").with_query(message=message, user=ANN)
        page, log = await browse(url, tmp_path, "--window-size=500,1800", *flags)
    visited = [f"{name} · nbfilter,fits,{colour}" for name in ("Users", "Overview", "Explain")]
    assert page.css_first("title").text().split(";") == visited
    assert "CONSOLE" not in log
