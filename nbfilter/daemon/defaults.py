"""What the daemon does when the settings name no way in for mail and no mailbox to watch."""

import os

from msgspec.structs import replace

from nbfilter.config.folders import Watch
from nbfilter.config.listen import Listen
from nbfilter.config.settings import Config, data_folder, default_database

TRIAL_ADDRESS = "127.0.0.1:2525"


def with_defaults(config: Config) -> Config:
    """Stand alone: take SMTP, file it into a Maildir for each recipient, and watch those."""
    if not _stands_alone(config):
        return config
    for folder in (data_folder(), _mail_folder()):
        os.makedirs(folder, 0o700, exist_ok=True)
    return as_served(config)


def as_served(config: Config) -> Config:
    """The settings that `serve` runs on, if it has ever stood alone here. Nothing is created."""
    if not _stands_alone(config) or not os.path.isdir(_mail_folder()):
        return config
    maildirs = os.path.join(_mail_folder(), "{user}")
    listen = Listen(address=TRIAL_ADDRESS, next_hop=f"maildir:{maildirs}", create_maildirs=True)
    return replace(config, listen=(listen, *config.listen), watch=(Watch(maildir=maildirs),))


def _stands_alone(config: Config) -> bool:
    """An `http` listener brings no mail, so adding one takes nothing away.

    A service that was set up for the API alone has a database of its own, and may have no home to write in.
    Standing alone files mail, which a trial must not.
    """
    if config.trial or config.watch or any(listen.protocol != "http" for listen in config.listen):
        return False
    return not config.listen or config.database == default_database() or os.path.isdir(_mail_folder())


def _mail_folder() -> str:
    return os.path.join(data_folder(), "mail")
