"""Whose model a spamd client may use. What it may not do raises a Refusal."""

import os
from collections.abc import Callable

from nbfilter.endpoints.peers import Peer
from nbfilter.endpoints.spamd.wire import OURS, TEACHING, Refusal, Request
from nbfilter.entry import NOBODY


def user_for(request: Request, peer: Peer, domain: str, user_of: Callable[[str], str]) -> str | None:
    """Whose model to use: NOBODY as for a command with no --user, or None for the shared model alone."""

    def qualified(name: str) -> str:
        return user_of(f"{name}@{domain}" if domain and "@" not in name else name)

    if peer.trusted:
        if request.user == "" and request.command in TEACHING:
            raise Refusal("the User header is empty; leave it out to teach everyone's model")
        return qualified(request.user) if request.user else NOBODY
    if peer.account is None:
        if request.command in TEACHING:
            raise Refusal("this client is not trusted to teach", os.EX_NOPERM)
        return None
    own = qualified(peer.account)
    # Stock clients always name someone, often "nobody", so for their scoring the name is passed over.
    if request.user and qualified(request.user) != own and request.command in (*TEACHING, *OURS):
        raise Refusal(f"the account {peer.account} may act only as the user {own}", os.EX_NOPERM)
    return own
