"""Which class a lesson's label means, and what a new class is called. A bad name is an InputError."""

import unicodedata
from collections.abc import Sequence

from nbfilter.entry import HAM_ID, SPAM_ID, FolderClass
from nbfilter.errors import InputError
from nbfilter.lessons import Folder
from nbfilter.verdict import HAM, RESERVED, SPAM

FIXED_IDS = {HAM: HAM_ID, SPAM: SPAM_ID}
FIXED_NAMES = {HAM_ID: HAM, SPAM_ID: SPAM}
_LONGEST_NAME = 1000


def storable(text: str) -> str:
    """Without what a database's text cannot hold: NUL, and bytes that were not UTF-8."""
    return text.replace("\0", "\\0").encode("utf-8", "backslashreplace").decode()


def checked(label: str | Folder) -> str | Folder:
    """The label as it is stored: spam and ham in lower case, other names composed and trimmed."""
    name = label.name if isinstance(label, Folder) else label
    if not isinstance(name, str) or not name.strip() or len(name) > _LONGEST_NAME:
        raise InputError(f"a class needs a name of 1 to {_LONGEST_NAME} characters")
    if isinstance(label, Folder):
        return Folder(storable(name))
    if name in FIXED_IDS:
        return name
    if any(unicodedata.category(character) in ("Cc", "Cs") for character in name):
        raise InputError(f"the class name {name!r} holds a control character, or is not UTF-8")
    name = unicodedata.normalize("NFC", name.strip())
    if name.lower() in RESERVED and name.lower() not in FIXED_IDS:
        raise InputError(f"{name!r} is a verdict and cannot be learned; use spam, ham or a folder's name")
    return name.lower() if name.lower() in FIXED_IDS else name


def lookup(label: str | Folder, classes: Sequence[FolderClass]) -> FolderClass | None:
    """A typed name matches in any letter case; two real mailboxes that differ in case never share a class.

    `Work/Bills` and `Work.Bills` are one folder. Where each has a class already, each keeps its own.
    """
    if isinstance(label, Folder):
        matches = [known for known in classes if known.bound and known.folder == label.name]
        matches += [known for known in classes if not known.bound and _key(known.name) == _key(label.name)]
    else:
        matches = [known for known in classes if known.folder == label]
        matches += [known for known in classes if _key(known.name) == _key(label)]
    if not matches:
        name = label.name if isinstance(label, Folder) else label
        matches = [known for known in classes if _same_levels(known.folder, name)]
        by_name = [known for known in classes if not (known.bound and isinstance(label, Folder))]
        matches += [known for known in by_name if _same_levels(_key(known.name), _key(name))]
    return matches[0] if matches else None


def _same_levels(one: str, other: str) -> bool:
    return one.replace(".", "/") == other.replace(".", "/")


def free_name(label: str | Folder, classes: Sequence[FolderClass]) -> str:
    """Names differ in more than letter case, which Sieve and procmail ignore."""
    wanted = label.name.lower() if isinstance(label, Folder) else label
    taken = {*RESERVED, *(_key(known.name) for known in classes)}
    name, number = wanted, 1
    while _key(name) in taken:
        number += 1
        name = f"{wanted}-{number}"
    return name


def _key(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
