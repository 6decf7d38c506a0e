"""Take a recipe out of the manual, so that tests run what readers copy.

A block is named by the word after its language, which Markdown does not show: ```sieve learn.sieve
"""

import re
from pathlib import Path

DOCS = Path(__file__).parents[2] / "docs"


def recipe(page, name, replacing=None):
    """The one block of that name in docs/`page`. Each key of `replacing` must occur in it."""
    fences = re.findall(r"^```(.*)\n((?s:.*?))^```$", (DOCS / page).read_text("utf-8"), re.M)
    blocks = [text for info, text in fences if info.split()[1:] == [name]]
    assert len(blocks) == 1, f"{page} has {len(blocks)} blocks named {name}"
    (text,) = blocks
    if not replacing:
        return text
    assert [old for old in replacing if old not in text] == [], f"{name} in {page} has changed"
    # One pass, longest first, so that nothing is replaced twice.
    pattern = "|".join(map(re.escape, sorted(replacing, key=len, reverse=True)))
    return re.sub(pattern, lambda found: str(replacing[found[0]]), text)
