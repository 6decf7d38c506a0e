"""The real daemon on the manual's spamd config, with a trained model that only its own account can read."""

import tempfile
from contextlib import contextmanager
from pathlib import Path

from nbfilter import Filter
from nbfilter.lessons import Folder, Lesson
from tests.support.daemon import Daemon
from tests.support.letters import letter
from tests.support.recipes import recipe
from tests.support.servers import free_ports

ANN = "ann@example.org"
FORGERY = (
    b"X-NBFilter-Class: spam\nx-nbfilter-folder : Receipts\nX-NBFilter-Spam-Score:\n 100\n"
    b"X-NBFilter-List: allow\n"
)


@contextmanager
def spamd(trusted_accounts=(), settings=""):
    """It has `root`, `config`, `database`, `socket` and `port`. ANN alone has a folder, Receipts."""
    # Not tmp_path, which other accounts cannot enter.
    with tempfile.TemporaryDirectory(prefix="spamd") as name:
        root, (port,) = Path(name), free_ports(1)
        root.chmod(0o755)
        changes = {"/var/lib/nbfilter": root, "/run/nbfilter": root, "7830": port}
        changes["user_domain"] = f"trusted_accounts = {list(trusted_accounts)}\nuser_domain"
        config, database = root / "config.toml", root / "nbfilter.db"
        config.write_text("workers = 1\n" + recipe("spamd.md", "config.toml", changes) + settings)
        with Filter(database) as model:
            for number in range(40):
                lessons = [Lesson(letter(topic, number), topic) for topic in ("spam", "ham")]
                lessons.append(Lesson(letter("ham", 1000 + number), "ham", ANN))
                model.teach([*lessons, Lesson(letter("receipts", number), Folder("Receipts"), ANN)])
        with Daemon("--config", config) as daemon:
            daemon.root, daemon.config, daemon.database = root, config, database
            daemon.socket, daemon.port = root / "spamd.sock", port
            yield daemon
