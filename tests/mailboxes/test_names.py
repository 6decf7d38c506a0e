from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nbfilter.config.folders import Folders, Watch
from nbfilter.errors import InputError
from nbfilter.lessons import Folder
from nbfilter.mailboxes.maildir import directory_name, folder_name
from nbfilter.mailboxes.roles import Roles
from nbfilter.mailboxes.template import discover, expand


@pytest.mark.parametrize("template", ["{user}", "{domain}/{local}/Maildir", "u-{local}@{domain}"])
def test_users_are_found_again(tmp_path, template):
    template = f"{tmp_path}/[mail]/{template}"
    path = expand(template, "änn@example.org")
    path.mkdir(parents=True)
    assert discover(template) == {str(path): "änn@example.org"}


@pytest.mark.parametrize("user", ["..@a", "a@..", "a/b@c", "a\0@b", "@b", "a", ".Junk@b", "a" * 256 + "@b"])
def test_unsafe_address(user):
    with pytest.raises(InputError):
        expand("/mail/{domain}/{local}", user)


def test_braces_in_an_address_stay_text():
    assert expand("/mail/{user}", "{local}@b") == Path("/mail/{local}@b")


@pytest.mark.parametrize(
    ("role", "names"),
    [
        ("spam", ["JUNK", "Junk E-mail", "Junk/Old", "INBOX.Spam", "Inde\u0301sirables"]),
        ("ham", ["INBOX", "Archives.2024"]),
        (None, ["Papierkorb", "Trash.Receipts", "Deleted Items", "Outbox", "shared/bob/Junk"]),
    ],
)
def test_roles(role, names):
    assert {Roles(Folders()).of(name) for name in names} == {role}


@pytest.mark.parametrize("name", ["Receipts", "INBOX/Receipts", "Work.Junk", "Junkers"])
def test_other_folders_are_classes(name):
    assert Roles(Folders()).of(name) == Folder(name)


def test_settings_come_before_built_in_names():
    roles = Roles(Folders(ham=("INBOX",), spam=("Quarantine", "Work/Bad")))
    assert [roles.of(name) for name in ("Archive", "Quarantine", "Work.Bad")] == [
        Folder("Archive"),
        "spam",
        "spam",
    ]


@settings(derandomize=True)
@given(st.text("a&-+, é日😀", min_size=1))
def test_folder_names_come_back_from_disk(name):
    assert folder_name(directory_name(name)) == name


@pytest.mark.parametrize(
    ("section", "values"),
    [
        (Watch, {"maildir": ""}),
        (Watch, {"maildir": "mail/{name}"}),
        (Watch, {"maildir": "mail/{domain}"}),
        (Watch, {"maildir": "mail/{user}", "user": "ann"}),
        (Folders, {"spam": ("trash",)}),
        (Folders, {"ham": ("",)}),
    ],
)
def test_bad_settings(section, values):
    with pytest.raises(ValueError, match=next(iter(values))):
        section(**values)
