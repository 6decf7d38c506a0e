"""Learn mail as release 0.1.0 did: by an older tokeniser, with no origin, and blind to filters' markup."""

from contextlib import contextmanager

import numpy as np
import pytest

from nbfilter.engine import reader, teaching
from nbfilter.features import distinct
from nbfilter.lessons import Reading
from nbfilter.message.identity import identity
from nbfilter.tokens import tokeniser
from nbfilter.tokens.hashing import features_of


def wrapped(raw):
    """As SpamAssassin's `report_safe` leaves it."""
    copied = b"".join(line for line in raw.splitlines(keepends=True)[:5])
    return (
        b"Received: from localhost by mx.example.org with SpamAssassin (version 4.0.1);\n"
        b"\tTue, 01 Sep 2026 10:00:00 +0000\n%bX-Spam-Flag: YES\nX-Spam-Status: Yes, score=7.9\n"
        b'Content-Type: multipart/mixed; boundary="cut"\n\n'
        b"--cut\nContent-Type: text/plain\n\nThis looks unwanted.\n 3.5 BAYES_99 the learner is sure\n\n"
        b"--cut\nContent-Type: message/rfc822; x-spam-type=original\n\n%b\n--cut--\n"
    ) % (copied, raw)


def subject_tagged(raw):
    return raw.replace(b"\nSubject: ", b"\nSubject: ***SPAM*** ", 1)


def _read(self, raw):
    tokens = tokeniser.tokenise(raw.partition(b"--cut\nContent-Type: message/")[0], self._limits)
    features = features_of(tokens)
    features[::10] ^= np.uint32(1)
    return Reading(identity(raw), distinct(features), tokens.date)


@contextmanager
def as_released():
    with pytest.MonkeyPatch.context() as patch:
        for module in (tokeniser, teaching):
            patch.setattr(module, "VERSION", 1)
        patch.setattr(reader.Reader, "read_many", lambda self, raws: [_read(self, raw) for raw in raws])
        yield


def entries(model, owner):
    with model._replica.reading() as ledger:
        return list(ledger.lessons_of(owner or ""))
