"""One tab of a real Chromium, worked through its DevTools pipe. It can reach nothing but 127.0.0.1."""

import base64
import json
import os
import subprocess
from contextlib import contextmanager

from tests.support.browser import FLAGS
from tests.support.servers import require


@contextmanager
def chromium(folder):
    command = [
        # Chromium reads orders on descriptor 3, and answers on 4.
        *("sh", "-c", 'exec timeout 120 "$@" 3<&0 4>&1 >/dev/null 2>&1', "sh", require("chromium")),
        *FLAGS.split(),
        *(["--no-sandbox"] if os.getuid() == 0 else []),
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        "--no-proxy-server",
        "--hide-scrollbars",
        "--remote-debugging-pipe",
        f"--user-data-dir={folder / 'profile'}",
    ]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as process:
        try:
            yield Tab(process)
        finally:
            process.terminate()


class Tab:
    """`complaints` holds what the browser has logged against a page's security policy."""

    def __init__(self, process):
        self._process, self._unread, self._session, self._loaded = process, b"", {}, False
        self.complaints = []
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", **target, flatten=True)
        self.call("Page.enable")
        self.call("Log.enable")

    def call(self, method, **params):
        order = {"id": 1, "method": method, "params": params, **self._session}
        self._process.stdin.write(json.dumps(order).encode() + b"\0")
        while "id" not in (reply := self._next()):
            pass
        assert "error" not in reply, reply
        return reply["result"]

    def screen(self, width, height=800, scheme="light"):
        size = {"width": width, "height": height, "deviceScaleFactor": 1}
        self.call("Emulation.setDeviceMetricsOverride", **size, mobile=False)
        self.call("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": scheme}])

    def value(self, script):
        reply = self.call("Runtime.evaluate", expression=script, returnByValue=True)
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def texts(self, selector):
        found = self.value(f"[...document.querySelectorAll({json.dumps(selector)})].map(n => n.innerText)")
        return [" ".join(text.split()) for text in found]

    def fits(self):
        boxes = "[...document.querySelectorAll('html, section')]"
        return self.value(f"{boxes}.every(box => box.scrollWidth <= box.clientWidth)")

    def visit(self, url):
        with self._loading():
            self.call("Page.navigate", url=url)

    def click(self, selector, **fields):
        """A link, or a button once its form is filled in."""
        with self._loading():
            self.value(
                f"{{const node = document.querySelector({json.dumps(selector)});"
                f" for (const [name, text] of {json.dumps(list(fields.items()))})"
                " node.form[name].value = text; node.click()}"
            )

    def screenshot(self, path):
        """Of the whole page."""
        size = self.call("Page.getLayoutMetrics")["cssContentSize"]
        shot = self.call("Page.captureScreenshot", captureBeyondViewport=True, clip={**size, "scale": 1})
        path.write_bytes(base64.b64decode(shot["data"]))

    @contextmanager
    def _loading(self):
        self._loaded = False
        yield
        while not self._loaded:
            self._next()

    def _next(self):
        while b"\0" not in self._unread:
            data = self._process.stdout.read(1 << 20)
            assert data, "Chromium has gone"
            self._unread += data
        text, _, self._unread = self._unread.partition(b"\0")
        message = json.loads(text)
        self._loaded |= message.get("method") == "Page.loadEventFired"
        if message.get("method") == "Log.entryAdded" and message["params"]["entry"]["source"] == "security":
            self.complaints.append(message["params"]["entry"]["text"])
        return message
