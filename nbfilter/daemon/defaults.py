"""What the daemon does when the settings name no listener and no Maildir."""

import os

from msgspec.structs import replace

from nbfilter.config.folders import Watch
from nbfilter.config.listen import Listen
from nbfilter.config.settings import Config, data_folder

TRIAL_ADDRESS = "127.0.0.1:2525"


def with_defaults(config: Config) -> Config:
    """Stand alone: take SMTP, file it into a Maildir for each recipient, and watch those."""
    if config.listen or config.watch:
        return config
    mail = os.path.join(data_folder(), "mail")
    for folder in (data_folder(), mail):
        os.makedirs(folder, 0o700, exist_ok=True)
    maildirs = os.path.join(mail, "{user}")
    listen = Listen(address=TRIAL_ADDRESS, next_hop=f"maildir:{maildirs}", create_maildirs=True)
    return replace(config, listen=(listen,), watch=(Watch(maildir=maildirs),))
