"""Run nbfilter as an account that may be unable to read the tests' own Python or checkout."""

import shutil
import stat
import sys
import sysconfig
from pathlib import Path

import nbfilter
from tests.support.servers import require


def public_executable(folder):
    """A script in `folder`, which anyone must be able to enter, that any account can run."""
    python = Path(sys.executable).resolve()
    if not _is_public(python):
        python = require(f"/usr/bin/python3.{sys.version_info.minor}")
    code = shutil.copytree(Path(nbfilter.__file__).parent, folder / "code/nbfilter").parent
    packages = Path(sysconfig.get_path("purelib"))
    if not _is_public(packages):
        packages = shutil.copytree(packages, folder / "packages")
    script = folder / "nbfilter"
    script.write_text(f'#!/bin/sh\nPYTHONPATH="{code}:{packages}" exec "{python}" -SP -m nbfilter "$@"\n')
    script.chmod(0o755)
    return script


def _is_public(path):
    return all(place.stat().st_mode & stat.S_IXOTH for place in (path, *path.parents))
