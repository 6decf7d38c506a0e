"""The line to a real PostgreSQL is cut at a commit."""

import socket
import socketserver
import threading
from contextlib import suppress

import pytest

from nbfilter.engine.filter import Filter
from nbfilter.errors import StoreError
from nbfilter.store import lost_commit
from tests.support.maildirs import mail


class Line(socketserver.BaseRequestHandler):
    def handle(self):
        if self.server.is_down:
            return
        with socket.create_connection(("127.0.0.1", self.server.far_port)) as far, suppress(OSError):
            self.is_cut = False
            answers = threading.Thread(target=self.answer, args=(far,), daemon=True)
            answers.start()
            while data := self.request.recv(65536):
                self.is_cut = b"COMMIT\0" in data and bool(self.server.cut)
                if self.is_cut:
                    cut, self.server.cut = self.server.cut, None
                    self.server.is_down = cut == "for good"
                    if cut != "before":
                        far.sendall(data)
                        answers.join()
                    break
                far.sendall(data)
            far.shutdown(socket.SHUT_RDWR)

    def answer(self, far):
        with suppress(OSError):
            while (data := far.recv(65536)) and not self.is_cut:
                self.request.sendall(data)


@pytest.mark.parametrize(
    ("cut", "error", "label"),
    [("after", None, "spam"), ("before", "closed", None), ("for good", "may have been stored", "spam")],
)
def test_what_is_reported_is_what_was_stored(postgres, monkeypatch, cut, error, label):
    monkeypatch.setattr(lost_commit, "_PATIENCE_SECONDS", 0.2 if cut == "for good" else 20)
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Line) as proxy:
        proxy.far_port, proxy.cut, proxy.is_down, proxy.daemon_threads = postgres.port, None, False, True
        threading.Thread(target=proxy.serve_forever, args=(0.01,), daemon=True).start()
        with Filter(
            postgres.new_database().replace(f":{postgres.port}/", f":{proxy.server_address[1]}/")
        ) as model:
            proxy.cut = cut
            if error:
                with pytest.raises(StoreError, match=error):
                    model.learn(mail(1), "spam")
            else:
                assert model.learn(mail(1), "spam").outcome == "learned"
            proxy.is_down = False
            assert (proxy.cut, model.label_of(mail(1)), model.verify()) == (None, label, [])
        proxy.shutdown()
