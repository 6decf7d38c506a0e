"""What a verifier wrote in Authentication-Results (RFC 8601). Never raises."""

import re
from collections.abc import Iterable

from nbfilter.message.tagging import header_end
from nbfilter.origin import FAILED, PASSED, UNCHECKED
from nbfilter.screening import DMARC_FAILED, NOTHING_FAILED, SPF_OR_DKIM_FAILED

# Comments and quoted strings can hold a sender's text (section 2.2).
_NOT_THE_VERIFIERS = re.compile(rb'"[^"]*+"|\((?>[^()]++|\([^()]*+\))*+\)')
_QUOTED_PAIR = re.compile(rb"\\.", re.DOTALL)
_RESULT = re.compile(rb";\s*+dmarc\s*+=\s*+([a-z]++)([^;]*+)")
_DOMAIN = re.compile(rb"header\.from\s*+=\s*+([^\s;]++)")
_FIELD = re.compile(rb"\nauthentication-results:(.*+(?>\n[ \t].*+)*+)")
_FAILURE = re.compile(rb";\s*+(spf|dkim|dmarc)\s*+=\s*+(?:soft)?fail\b")
_LONGEST = 4096


def dmarc(fields: Iterable[bytes], authserv_id: bytes, domain: bytes) -> int:
    """Only the first result under our verifier's name can pass, since fields are prepended (section 4.1).

    Without such a name a sender could have written any of them, so one can only fail.
    """
    for field in fields:
        text = field[:_LONGEST].lower()
        if authserv_id and not _is_from(text, authserv_id):
            continue
        if result := _RESULT.search(_own_words(text)):
            checked = _DOMAIN.search(result[2])
            is_ours = bool(authserv_id) and (checked is None or (b"." + domain).endswith(b"." + checked[1]))
            return (
                FAILED if result[1] == b"fail" else PASSED if result[1] == b"pass" and is_ours else UNCHECKED
            )
    return UNCHECKED


def worst_failure(raw: bytes, authserv_id: bytes) -> int:
    """Of every field under our verifier's name, so that a forged one hides nothing. It is 0 with none."""
    fields = (field[:_LONGEST] for field in _FIELD.findall(b"\n" + raw[: header_end(raw)].lower()))
    if not (ours := [field for field in fields if _is_from(field, authserv_id)]):
        return 0
    failed = {method for field in ours for method in _FAILURE.findall(_own_words(field))}
    return DMARC_FAILED if b"dmarc" in failed else SPF_OR_DKIM_FAILED if failed else NOTHING_FAILED


def _own_words(field: bytes) -> bytes:
    """Escapes go first, or each escaped quote would start a search to the end of the field."""
    return _NOT_THE_VERIFIERS.sub(b" ", _QUOTED_PAIR.sub(b"_", field))


def _is_from(field: bytes, authserv_id: bytes) -> bool:
    return field.partition(b";")[0].replace(b'"', b" ").split()[:1] == [authserv_id]
