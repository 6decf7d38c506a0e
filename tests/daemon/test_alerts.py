import os
import tempfile
from pathlib import Path

from nbfilter.config.folders import Watch
from nbfilter.config.listen import Listen
from nbfilter.config.settings import Config
from nbfilter.daemon.alerts import alerts

HTTP = Listen(protocol="http")
NOBODY_UID = 65534


async def titles(**settings):
    return [alert.title for alert in await alerts(Config(database="db", **settings), {})]


async def test_mail_needs_a_listener_or_a_mailbox_to_sort(tmp_path):
    for part in ("cur", "new", "tmp"):
        (tmp_path / part).mkdir()
    assert await titles(listen=(HTTP,), watch=(Watch(maildir=str(tmp_path)),)) == ["No listener takes mail"]
    assert not await titles(listen=(HTTP,), watch=(Watch(maildir=str(tmp_path), move=True),))
    assert not await titles(listen=(HTTP, Listen(protocol="milter")))


async def test_a_maildir_that_may_not_be_read_is_named():
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        Path(folder, "ann@example.org").mkdir(0)
        config = Config(database="db", listen=(Listen(),), watch=(Watch(maildir=folder + "/{user}"),))
        await alerts(config, {})  # Whatever it imports may be where only this account can read.
        uid = os.geteuid()
        os.seteuid(uid or NOBODY_UID)
        try:
            (alert,) = await alerts(config, {})
        finally:
            os.seteuid(uid)
    assert alert.text == f"Cannot read {folder}/ann@example.org."
