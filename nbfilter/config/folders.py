"""Settings for learning from folders. A bad value raises ValueError."""

import os
import re
from pathlib import Path

from nbfilter.config.section import Section

PLACEHOLDER = re.compile(r"\{(user|local|domain)\}")


def check_template(template: str) -> None:
    """Refuse a Maildir path that is empty or has a brace outside a known placeholder."""
    if not template or "\0" in template:
        raise ValueError("maildir must be a path, such as mail/{user}")
    if re.search(r"[{}]", PLACEHOLDER.sub("", template)):
        raise ValueError(f"maildir {template!r} may hold only {{user}}, {{local}} and {{domain}} in braces")


class Watch(Section, frozen=True):
    """`[[watch]]`: one Maildir or, with placeholders, one for each user."""

    maildir: str
    user: str | None = None

    def __post_init__(self) -> None:
        check_template(self.maildir)
        names = set(PLACEHOLDER.findall(self.maildir))
        if names and self.user is not None:
            raise ValueError("user goes with a plain path: remove it, or the placeholders in maildir")
        if names == {"domain"}:
            raise ValueError("maildir needs {user} or {local} beside {domain}")
        if self.user == "":
            raise ValueError("user must not be empty: leave it out to teach the shared model")

    def resolved(self, base: Path) -> "Watch":
        return Watch(str(base / os.path.expanduser(self.maildir)), self.user)


class Folders(Section, frozen=True):
    """`[folders]`: every folder that is not named here is a class of its own or, without `sort`, ham."""

    spam: tuple[str, ...] = ("Junk", "Spam")
    ham: tuple[str, ...] = ("INBOX", "Archive")
    ignore: tuple[str, ...] = ("Trash", "Drafts", "Sent")
    sort: bool = True

    def __post_init__(self) -> None:
        roles: dict[str, str] = {}
        for role, names in (("spam", self.spam), ("ham", self.ham), ("ignore", self.ignore)):
            for name in names:
                if not name.strip("./ "):
                    raise ValueError(f"{role} holds an empty folder name")
                if (other := roles.setdefault(name.casefold(), role)) != role:
                    raise ValueError(f"{name!r} is in both {other} and {role}: keep one")
        if roles.get("inbox") == "spam":
            raise ValueError("INBOX cannot be a spam folder")
