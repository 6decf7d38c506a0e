"""Make and change Maildirs the way that servers and people do."""

import itertools
import os

_numbers = itertools.count(1)


def mail(n, *headers):
    lines = [*headers, "From: a@example.org", f"Subject: note {n}", f"Message-ID: <{n}@example.org>"]
    return ("\n".join(lines) + f"\n\nThe words of note {n}.\n").encode()


def tagged(raw, label, folder=None):
    """The message as one more delivery through nbfilter leaves it."""
    head = f"Received: by mx (nbfilter) id {next(_numbers)}\nX-NBFilter-Class: {label}\n"
    return (head + (f"X-NBFilter-Folder: {folder}\n" if folder else "")).encode() + raw


class Maildir:
    """`layout` is "++" or "fs". Folders are named as they are on disk, with "." between levels."""

    def __init__(self, root, layout="++"):
        self.root, self.layout = root, layout
        self.folder("INBOX")

    def path(self, name):
        if name == "INBOX":
            return self.root
        return self.root / (f".{name}" if self.layout == "++" else name.replace(".", "/"))

    def folder(self, name):
        for part in ("tmp", "new", "cur"):
            (self.path(name) / part).mkdir(parents=True, exist_ok=True)
        return self.path(name)

    def put(self, name, raw, flags=None):
        folder, leaf = self.folder(name), f"{next(_numbers):010}.test"
        (folder / "tmp" / leaf).write_bytes(raw)
        final = f"new/{leaf}" if flags is None else f"cur/{leaf}:2,{flags}"
        return (folder / "tmp" / leaf).rename(folder / final)

    def move(self, file, name):
        return file.rename(self.folder(name) / file.parent.name / file.name)

    def copy(self, file, name):
        target = self.folder(name) / file.parent.name / file.name
        os.link(file, target)
        return target

    def flag(self, file, flags):
        return file.rename(file.parent.parent / "cur" / f"{file.name.partition(':')[0]}:2,{flags}")
