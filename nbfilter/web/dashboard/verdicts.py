"""The pages that list past verdicts: the search, and the comparison with the upstream filter.

A link that makes no sense is an InputError, and a failure of the database a StoreError.
"""

from collections.abc import Mapping

from nbfilter.engine.filter import Filter
from nbfilter.store.verdicts import KEPT_DAYS, Search
from nbfilter.web.dashboard.paging import link, number_in

_PAGE_VERDICTS = 20


def search(mail_filter: Filter, query: Mapping[str, str]) -> dict[str, object]:
    asked = _asked(query, "user", "from", "message_id", "class")
    wanted = Search(_user(mail_filter, asked), asked["from"], asked["message_id"], asked["class"])
    return _found(mail_filter, wanted, asked, query)


def comparison(mail_filter: Filter, query: Mapping[str, str]) -> dict[str, object]:
    asked = _asked(query, "user")
    user = _user(mail_filter, asked)
    return _found(mail_filter, Search(user, disputed=True), asked, query) | {
        "agreement": mail_filter.history().agreement(KEPT_DAYS, user),
        "upstream": mail_filter.config.upstream.filter,
    }


def _asked(query: Mapping[str, str], *names: str) -> dict[str, str]:
    return {name: query.get(name, "").strip() for name in names}


def _user(mail_filter: Filter, asked: Mapping[str, str]) -> str | None:
    return mail_filter.user(asked["user"]) if asked["user"] else None


def _found(
    mail_filter: Filter, wanted: Search, asked: Mapping[str, str], query: Mapping[str, str]
) -> dict[str, object]:
    """A page starts from a verdict, not a count, so that new mail does not shift the pages."""
    before = number_in(query, "before")
    verdicts, older = mail_filter.history().search(wanted, _PAGE_VERDICTS, before)
    return {
        "days": KEPT_DAYS,
        "asked": asked,
        "verdicts": verdicts,
        "newest": before and link(asked),
        "older": older and link(asked, before=older),
    }
