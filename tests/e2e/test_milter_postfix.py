"""The recipe in docs/milter.md, with the real daemon and the real Postfix."""

import asyncio
import smtplib

import pytest

from nbfilter import Filter
from nbfilter.config.listen import Headers
from nbfilter.message.tagging import fields
from tests.support.daemon import Daemon
from tests.support.letters import letter, train
from tests.support.postfix import Postfix
from tests.support.recipes import recipe
from tests.support.signing import Signer
from tests.support.smtp import Sink, until

FORGED = b"X-NBFilter-Class: ham\r\nx-nbfilter-class : ham\r\nX-NBFilter-Folder:\r\n Forged\r\n"


def send_together(postfix, messages):
    with postfix.client() as client:
        client.ehlo()
        client.mail("sender@example.net")
        client.rcpt("bob@example.org")
        client.rset()
        for recipient, raw in messages.items():
            client.sendmail("sender@example.net", recipient, raw)


async def test_the_recipe(tmp_path):
    signer = Signer()
    signed = signer.sign(b"Cc:tight@example.org,\n\t  folded@example.org\n" + letter("spam", 99))
    big = signer.sign(letter("ham", 99) + b"more words\n" * 20_000)
    with Filter(tmp_path / "db") as model:
        train(model, each=3)
        verdict = model.classify(signed, user="ann@example.org")
    ours = "".join(f"{name}: {value}\r\n" for name, value in fields(verdict, Headers())).encode()
    assert b"Posteriors" in ours
    config = tmp_path / "config.toml"
    config.write_text(
        recipe("milter.md", "nbfilter.toml", {"10027": 0}) + "[limits]\nmessage_bytes = 100000\n"
    )
    sent = {"ann@example.org": signed, "big@example.org": big, "far@example.com": signed}
    tops = {"ann@example.org": ours, "big@example.org": b"X-NBFilter-Class: unscored\r\n"}

    async with Sink() as sink:
        with Daemon("--config", config, "--db", tmp_path / "db") as daemon:
            main = recipe("milter.md", "main.cf", {"10027": daemon.ports[0]})
            with Postfix(main, sink=sink.port) as postfix:
                await asyncio.to_thread(
                    send_together, postfix, {to: FORGED + raw for to, raw in sent.items()}
                )
                await until(lambda: len(sink.messages) == len(sent))
                assert "warning: milter" not in postfix.log
                daemon.stop()
                with pytest.raises(smtplib.SMTPSenderRefused, match="451"):
                    postfix.send(signed)

    for recipient, raw in sent.items():
        (data,) = [each.data for each in sink.messages if recipient.encode() in each.rcpts[0]]
        top, _, rest = data.partition(b"Received: ")
        assert top == tops.get(recipient, b"")
        assert rest.endswith(raw)
        assert b"x-nbfilter" not in rest.lower()
        assert signer.verifies(data)
