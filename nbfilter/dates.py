"""A Date field (RFC 5322 section 3.3) as a time. Never raises."""

# No honest date is this long.
_LONGEST = 100


def sent_at(value: int | bytes) -> int:
    """In seconds since 1970, or 0 if it makes no sense. A number is a date that has been read already."""
    if isinstance(value, int):
        return value
    import email.utils  # slow to import, and not needed to tell spam

    try:
        parsed = email.utils.parsedate_tz(value[:_LONGEST].decode("utf-8", "surrogateescape"))
        seconds = int(email.utils.mktime_tz((*parsed[:9], parsed[9] or 0))) if parsed else 0
    except (ValueError, OverflowError, IndexError):
        return 0
    return seconds if 0 < seconds < 1 << 33 else 0
