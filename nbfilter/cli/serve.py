"""`nbfilter serve`"""

import logging

import click

from nbfilter.cli.options import Invocation
from nbfilter.cli.printing import printable
from nbfilter.daemon.defaults import with_defaults
from nbfilter.daemon.log_lines import start_log
from nbfilter.daemon.supervisor import Supervisor

log = logging.getLogger(__name__)


@click.command("serve")
@click.pass_obj
def command(invocation: Invocation) -> None:
    """Run the daemon, until SIGTERM or Ctrl-C. SIGHUP reloads the config.

    With no config it takes SMTP on 127.0.0.1:2525, files mail into a Maildir for each recipient, and learns
    from what is moved there.
    """
    start_log()
    with Supervisor(lambda: with_defaults(invocation.config())) as supervisor:
        click.echo("\n".join([*_summary(supervisor), "Ready. Stop with Ctrl-C."]))
        supervisor.run(reloaded=lambda: log.info("reloaded: %s", "; ".join(_summary(supervisor))))


def _summary(supervisor: Supervisor) -> list[str]:
    config = supervisor.config
    lines = [f"Database   {supervisor.location}"]
    for listen, address in zip(config.listen, supervisor.addresses(), strict=True):
        onward = f"next hop {listen.next_hop}" if listen.relays else "no next hop"
        lines.append(f"Listening  {listen.protocol} on {address}, {onward}")
    lines += [f"Watching   {watch.maildir or watch.imap}" for watch in config.watch]
    if not config.watch:
        lines.append("Watching   nothing, so moving mail teaches nothing")
    return [printable(line) for line in lines]
