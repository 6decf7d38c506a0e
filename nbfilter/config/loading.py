"""Find the config file and read it. Every failure is a ConfigError that names the file."""

import os
from pathlib import Path

import msgspec
from msgspec.structs import replace

from nbfilter.config.settings import Config, is_url
from nbfilter.errors import ConfigError

SYSTEM_FILE = "/etc/nbfilter/config.toml"


def find(named: str | None = None) -> str | None:
    """The file in force, if any. One that was asked for by name is never passed over."""
    if chosen := named or os.environ.get("NBFILTER_CONFIG"):
        return _absolute(chosen, "")
    from platformdirs import user_config_dir  # Imports on this page wait until they are needed.

    usual = (os.path.join(user_config_dir("nbfilter"), "config.toml"), SYSTEM_FILE)
    return next(filter(os.path.lexists, usual), None)


def load(named: str | None = None, database: str | None = None) -> Config:
    """The settings in force, with every path absolute. `database` overrides the file's."""
    path = find(named)
    config = _read(path) if path else Config()
    if database == "":
        raise ConfigError("the database's path is empty")
    return replace(config, database=_located(database, "")) if database else config


def _read(path: str) -> Config:
    import tomllib

    try:
        with open(path, "rb") as file:
            table = tomllib.loads(file.read().decode("utf-8-sig"))
        config = msgspec.convert(table, Config)
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise ConfigError(f"{path}: not UTF-8 text; save it as UTF-8") from error
    except tomllib.TOMLDecodeError as error:
        raise ConfigError(f"{path}: not valid TOML: {error}") from error
    except msgspec.ValidationError as error:
        from nbfilter.config.mending import explain

        raise ConfigError(f"{path}: {explain(error)}") from error
    base = os.path.dirname(path)
    return replace(
        config,
        database=_located(config.database, base),
        listen=tuple(listen.resolved(Path(base)) for listen in config.listen),
        watch=tuple(watch.resolved(Path(base)) for watch in config.watch),
    )


def _located(database: str, base: str) -> str:
    return database if is_url(database) else _absolute(database, base)


def _absolute(path: str, base: str) -> str:
    if "\0" in path:
        raise ConfigError(f"a path cannot hold a NUL character: {path!r}")
    return os.path.abspath(os.path.join(base, os.path.expanduser(path)))
