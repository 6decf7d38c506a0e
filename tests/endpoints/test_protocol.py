import asyncio

import pytest
from aiosmtpd.smtp import SMTP

from nbfilter.endpoints.connection import Connection
from nbfilter.endpoints.smtp.session import SmtpSession


@pytest.mark.parametrize("callback", [name for name in dir(asyncio.Protocol) if not name.startswith("_")])
def test_no_event_reaches_the_stock_session_which_would_cancel_a_delivery(callback):
    assert issubclass(SmtpSession, SMTP)
    assert getattr(SmtpSession, callback) is getattr(Connection, callback)
