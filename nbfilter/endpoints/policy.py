"""Whose mail is ours to judge, whose model judges it, and when spam is refused.

The relay and the milter both decide by these rules. No address makes them raise.
"""

from collections.abc import Callable

from nbfilter.config.listen import Relay
from nbfilter.errors import InputError
from nbfilter.verdict import SPAM, Cause, Verdict

# Postfix's smtpd_recipient_limit.
_MOST_NAMED = 1000


class Policy:
    def __init__(self, settings: Relay, user_of: Callable[[str], str]) -> None:
        self._local_domains = {_canonical(domain) for domain in settings.local_domains}
        self._reject_above = settings.reject_above
        self._user_of = user_of

    def user(self, address: str) -> str:
        try:
            return self._user_of(address)
        except InputError:
            return address  # Whether it can receive mail is still the mail server's to say.

    def is_local(self, address: str) -> bool:
        _, at, domain = address.rpartition("@")
        return not self._local_domains or not at or _canonical(domain) in self._local_domains

    def is_refusable(self, verdict: Verdict) -> bool:
        limit = self._reject_above
        return limit is not None and verdict.label == SPAM and verdict.posteriors[SPAM] > limit


class Readers:
    """Those who get one copy of a message. Any number of them fits, since only so many are named.

    `user` is whose model judges the copy, or None for the shared model alone. `local_users` are those for
    whom its verdict is recorded.
    """

    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._local = 0
        self.count = 0
        self.local_users: set[str] = set()
        self.user: str | None = None

    def add(self, address: str, user: str) -> None:
        # A copy that several people read must show nobody's private folders.
        self.user = user if not self.count or user == self.user else None
        self.count += 1
        if self._policy.is_local(address):
            self._local += 1
            if len(self.local_users) < _MOST_NAMED:
                self.local_users.add(user)

    @property
    def any_local(self) -> bool:
        """Whether the copy is ours to judge and tag."""
        return self._local > 0

    def refuse(self, verdict: Verdict) -> bool:
        """Whether the copy is to be refused as spam. Mail for other domains is not ours to refuse."""
        return self._local == self.count and self._policy.is_refusable(verdict)


def for_a_stranger(shared: Verdict) -> Verdict:
    """The shared model's verdict, without the entry of the site's lists that may have decided it."""
    return shared._replace(cause=Cause())


def _canonical(domain: str) -> str:
    """One spelling for a domain, whatever its letter case, in Unicode or as RFC 5890's A-labels."""
    labels = domain.lower().removesuffix(".").split(".")
    return ".".join(each if each.isascii() else "xn--" + each.encode("punycode").decode() for each in labels)
