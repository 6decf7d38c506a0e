"""What rspamd or SpamAssassin wrote of a message before we saw it. Never raises.

A sender can write the same fields, above or below the real ones. So every copy is read and the worst counts:
a forged one can add suspicion, and never take it away.
"""

import re
from typing import NamedTuple

from nbfilter.config.model import Upstream
from nbfilter.message.tagging import header_end

_NUMBER = rb"(-?\d{1,6}+(?:\.\d{1,6})?)"
# X-Spam-Flag is not read, since nbfilter can write it too. The first group is the verdict.
_STATUS = rb"\nx-spam-status:\s*+(yes|no)\b(?:,\s*+(?:score|hits)=%b)?" % _NUMBER
_FIELDS = {
    "spamassassin": (_STATUS,),
    "rspamd": (
        _STATUS,
        # This says True only of mail to be rejected. Mail that is only marked has one of the next two.
        rb"\nx-spamd-result:\s*+default:\s*+(true|false)\s*+\[%b" % _NUMBER,
        rb"\nx-spam:\s*+(yes)\b()",
        rb"\nx-rspamd-action:\s*+(no action|greylist|add header|rewrite subject|quarantine|reject)()",
    ),
}
_NOT_SPAM = frozenset((b"no", b"false", b"no action", b"greylist"))


class UpstreamVerdict(NamedTuple):
    """`score` is in the filter's own points, or None if it wrote none."""

    is_spam: bool
    score: float | None


def upstream_verdict(raw: bytes, settings: Upstream) -> UpstreamVerdict | None:
    """None if no filter is set, or it wrote nothing. `raw` is as it arrived, with any wrapper still on."""
    if not settings.filter:
        return None
    header = b"\n" + raw[: header_end(raw)].lower()
    found = [copy for field in _FIELDS[settings.filter] for copy in re.findall(field, header)]
    if not found:
        return None
    return UpstreamVerdict(
        any(word not in _NOT_SPAM for word, _ in found),
        max((float(score) for _, score in found if score), default=None),
    )
