"""Keep every test away from the real home folder, config and database, and make runs repeatable."""

import os

import pytest
from hypothesis import settings

from tests.support.postgres import Postgres

settings.register_profile("repeatable", derandomize=True, deadline=None, database=None, max_examples=60)
settings.register_profile("thorough", deadline=None, max_examples=5000)
settings.load_profile("repeatable")


@pytest.fixture(scope="session")
def real_environment():
    """For pip and git, which need the user's own settings."""
    return dict(os.environ)


def _move_home(patch, home):
    patch.setenv("HOME", str(home))
    patch.delenv("NBFILTER_CONFIG", raising=False)
    # An empty file of the user's keeps the system's file from being read.
    config = home / ".config/nbfilter/config.toml"
    config.parent.mkdir(parents=True)
    config.touch()
    patch.setenv("XDG_CONFIG_HOME", str(home / ".config"))
    patch.setenv("XDG_DATA_HOME", str(home / ".local/share"))
    return home


@pytest.fixture(scope="session", autouse=True)
def _home_for_shared_fixtures(real_environment, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        yield _move_home(patch, tmp_path_factory.mktemp("home"))


@pytest.fixture(autouse=True)
def home(monkeypatch, tmp_path_factory):
    return _move_home(monkeypatch, tmp_path_factory.mktemp("home"))


@pytest.fixture(scope="session")
def postgres():
    """One server for each test process. A test that stops it starts it again."""
    with Postgres() as server:
        yield server


@pytest.fixture(scope="session", params=["sqlite", "postgresql"])
def new_location(request, tmp_path_factory):
    """Makes places for new databases. A test that uses it runs once on each kind of store."""
    if request.param == "sqlite":
        return lambda: str(tmp_path_factory.mktemp("store") / "model.db")
    return request.getfixturevalue("postgres").new_database


@pytest.fixture
def location(new_location):
    return new_location()
