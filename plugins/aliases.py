"""Give an alias's mail to its owner's model, by a Postfix virtual(5) or aliases(5) file.

The file is read once, at the start. One that cannot be read, or a line with no target, stops the loading.
"""

import re
import unicodedata

from nbfilter.hooks.api import Section, hook

_LINE = re.compile(r'("[^"]*"|[^\s:]+)(?:\s*:\s*|\s+)([^\s:].*|:include:.*)')
_NOT_A_PERSON = ("|", "/", ":include:")


class Settings(Section, frozen=True):
    file: str


class Plugin:
    def __init__(self, settings: Settings) -> None:
        with open(settings.file, encoding="utf-8-sig") as file:
            text = unicodedata.normalize("NFC", file.read()).lower()
        kept = "\n".join(line for line in text.split("\n") if line.strip()[:1] not in ("", "#"))
        self._targets: dict[str, str | None] = {}
        for line in re.sub(r"\n[ \t]+", " ", kept).splitlines():
            if not (match := _LINE.fullmatch(line.strip())):
                raise ValueError(f"{settings.file}: {line!r} needs an alias and then a target")
            targets = {target.strip('"\\') for target in re.findall(r'"[^"]*"|[^\s,]+', match[2])}
            # Mail for several people, or for a program, is nobody's own.
            is_one = len(targets) == 1 and not min(targets).startswith(_NOT_A_PERSON)
            self._targets.setdefault(match[1].strip('"'), min(targets) if is_one else None)

    @hook
    def map_user(self, address: str) -> str | None:
        local, at, domain = address.rpartition("@")
        key = address if address in self._targets or not at else f"@{domain}"
        target = self._targets.get(key)
        if target and at and target.startswith("@"):
            return local + target
        return f"{target}@{domain}" if target and at and "@" not in target else target
