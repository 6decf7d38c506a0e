import subprocess
import sys

PROGRAM = """
import sys
import nbfilter.cli.serve
from nbfilter.config.settings import Config
from nbfilter.daemon.preloading import preload
preload(Config())
print(*sys.modules)
"""


def test_the_children_share_the_readers_and_are_spared_what_no_setting_needs():
    modules = set(subprocess.check_output([sys.executable, "-c", PROGRAM], text=True).split())
    assert {"selectolax", "css_inline", "idna.uts46data"} <= modules
    assert not {"aiohttp", "imapclient", "watchdog"} & modules
