"""The failures that a user can mend. Each one's text is one line that names the cause."""


class NBFilterError(Exception):
    """The base of every error that is shown without a traceback."""


class ConfigError(NBFilterError):
    """The configuration cannot be read, or holds an unknown key or a bad value."""


class InputError(NBFilterError, ValueError):
    """A path, message, class name or address cannot be used."""


class StoreError(NBFilterError):
    """The database is locked, unreadable, full, damaged, foreign or from a newer release."""


class DamagedFileError(StoreError):
    """The SQLite file as a whole is malformed, emptied or replaced, and only a restore mends that."""
