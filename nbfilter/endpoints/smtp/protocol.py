"""aiosmtpd's protocol object, which holds what the server offers: its name, size limit and TLS.

Its reading, timing and dispatch are overridden by `Channel` and `SmtpSession`. The stock versions give 5xx
for faults and long lines, read DATA a line at a time, and cancel a delivery that is under way when a timer
fires or the client leaves.
"""

from ssl import SSLContext

from aiosmtpd.smtp import SMTP

from nbfilter.endpoints.services import Services


class _NoHooks:
    def __dir__(self) -> list[str]:
        return []


class SmtpProtocol(SMTP):
    data_size_limit: int

    def __init__(self, services: Services, tls: SSLContext | None) -> None:
        # Given no host name, aiosmtpd would ask DNS for one.
        super().__init__(
            _NoHooks(),
            hostname=services.hostname,
            data_size_limit=services.limits.message_bytes,
            tls_context=tls,
            loop=services.loop,
        )

    def __dir__(self) -> list[str]:
        # The base class inspects every attribute for each new connection, for tables that go unused here.
        return []
