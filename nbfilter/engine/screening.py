"""Read what the filter and the verifier upstream wrote of a message. Never raises."""

from nbfilter.config.model import Upstream
from nbfilter.message.authentication import worst_failure
from nbfilter.message.upstream import upstream_verdict
from nbfilter.screening import CALLED_SPAM, MOST_POINTS, PASSED_BY, Screening


def screening_of(raw: bytes, sent: bytes, settings: Upstream) -> Screening:
    """A filter that wraps a message writes on the outside, in `raw`. The verifier's fields may be within."""
    failure = 0
    if authserv_id := settings.authserv_id.lower().encode():
        failure = max(worst_failure(each, authserv_id) for each in ([raw] if sent is raw else [raw, sent]))
    if (found := upstream_verdict(raw, settings)) is None:
        return Screening(failure=failure)
    points = min(max(0, int(found.score or 0)), MOST_POINTS)
    said = settings.filter if found.score is None else f"{settings.filter}, score {found.score:g}"
    return Screening(CALLED_SPAM if found.is_spam else PASSED_BY, failure, points, said, found.score)
