"""`nbfilter serve`"""

import logging

import click

from nbfilter.cli.options import Invocation
from nbfilter.cli.printing import printable
from nbfilter.daemon.defaults import with_defaults
from nbfilter.daemon.supervisor import Supervisor


@click.command("serve")
@click.pass_obj
def command(invocation: Invocation) -> None:
    """Run the daemon, until SIGTERM or Ctrl-C.

    With no config it takes SMTP on 127.0.0.1:2525, files mail into a Maildir for each recipient, and learns
    from what is moved there.
    """
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    # Only our own: aiosmtpd's INFO level writes every command.
    logging.getLogger("nbfilter").setLevel(logging.INFO)
    config = with_defaults(invocation.config())
    with Supervisor(config) as supervisor:
        lines = [f"Database   {supervisor.location}"]
        for listen, address in zip(config.listen, supervisor.addresses(), strict=True):
            lines.append(f"Listening  {listen.protocol} on {address}, next hop {listen.next_hop}")
        lines += [f"Watching   {watch.maildir or watch.imap}" for watch in config.watch]
        click.echo("\n".join(map(printable, [*lines, "Ready. Stop with Ctrl-C."])))
        supervisor.run()
