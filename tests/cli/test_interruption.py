import os
import signal
import subprocess

import pytest

from nbfilter.engine.bulk import CHUNK
from tests.support.daemon import EXECUTABLE, nbfilter
from tests.support.letters import write_letters


@pytest.mark.parametrize("command", [["classify"], ["learn", "spam"], ["forget"]])
@pytest.mark.parametrize("messages", [0, 2 * CHUNK], ids=["alone", "with workers"])
def test_ctrl_c_ends_a_command_by_its_signal_and_leaves_no_worker(tmp_path, database, command, messages):
    config, pipe = tmp_path / "config.toml", tmp_path / "pipe"
    config.write_text("workers = 2\n")
    os.mkfifo(pipe)
    paths = [write_letters(tmp_path / "mail", "spam", messages)] if messages else []
    with (
        subprocess.Popen(
            [EXECUTABLE, "--config", config, "--db", database, *command, *paths, pipe],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            start_new_session=True,
            # A shell has its background jobs ignore the signal.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        ) as process,
        pipe.open("wb"),  # This waits until the command has come to the pipe.
    ):
        os.kill(process.pid, signal.SIGINT)
        _, errors = process.communicate(timeout=60)
    assert (process.returncode, errors) == (-signal.SIGINT, b"nbfilter: interrupted\n")
    with pytest.raises(ProcessLookupError):
        os.killpg(process.pid, 0)
    assert nbfilter("--db", database, "db", "verify").returncode == 0
