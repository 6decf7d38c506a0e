"""The listeners running in the test's own event loop, with a filter whose verdicts the test decides."""

import re

from nbfilter.config.listen import Limits, Listen, Relay
from nbfilter.config.settings import Config
from nbfilter.endpoints.listeners import Listeners, bind
from nbfilter.monitor import Monitor
from nbfilter.verdict import Verdict
from tests.support.smtp import Client

MESSAGE = b"From: sender@example.com\r\nSubject: lunch\r\n\r\nShall we meet at noon?\r\n"
HAM = Verdict("ham", {"ham": 0.99, "spam": 0.01})
SPAM = Verdict("spam", {"spam": 0.995, "ham": 0.005})
_ADDED = re.compile(rb"(?:X-NBFilter-.*\n)*Received: from .*\n\tby \S+ \(nbfilter\) .*\n\t.*\n")


def original(data):
    """A relayed message without what the relay put in front."""
    return data[_ADDED.match(data).end() :]


class ScriptedFilter:
    """`judge(user)` gives each verdict, with None for the shared model."""

    monitor = Monitor()

    def __init__(self, judge):
        self.judge = judge
        self.asked = []
        self.tokenised = 0

    def read_for_scoring(self, raw):
        self.tokenised += 1
        return object()

    def classify(self, raw, user=None):
        self.tokenised += isinstance(raw, bytes)
        self.asked.append(user)
        return self.judge(user)

    def classify_shared(self, raw):
        return self.classify(raw)

    def classify_at_once(self, mail):
        return [None] * len(mail)

    def user(self, address):
        return re.sub(r"\+[^@]*", "", address.lower())


class RunningRelay:
    def __init__(self, judge=lambda user: HAM, filter=None, limits=None, relay=None, **listen):
        self.filter = filter or ScriptedFilter(judge)
        self.listen = Listen(**{"address": "127.0.0.1:0", **listen})
        config = Config(limits=Limits(**limits or {}), relay=Relay(**relay or {}))
        self.listeners = Listeners(config, self.filter)
        self._clients = []

    async def __aenter__(self):
        sock = bind(self.listen)
        name = sock.getsockname()
        self.address = name if isinstance(name, str) else name[1]
        await self.listeners.start(self.listen, sock)
        return self

    async def __aexit__(self, *_):
        for client in self._clients:
            client.close()
        await self.listeners.shutdown()

    async def connect(self, **options):
        if self.listen.protocol == "lmtp":
            options.setdefault("hello", "LHLO client.example")
        self._clients.append(await Client.connect(self.address, **options))
        return self._clients[-1]

    async def send(self, message=MESSAGE, *recipients):
        return await (await self.connect()).send(message, *recipients)

    async def outcomes(self, *recipients, message=MESSAGE):
        """The code of every reply to a message, however many there are."""
        client = await self.connect()
        assert (await client.begin(*recipients)).startswith("354")
        replies = [await client.data(message), await client.ask("QUIT")]
        while not replies[-1].startswith("221"):
            assert replies[-1], replies
            replies.append(await client.reply())
        return [int(each[:3]) for each in replies[:-1]]
