"""The steps that put nbfilter into Postfix or Exim: each an instruction, with its template if it has one.

They add to a server that is in use, so they replace none of its filters, limits or services.
"""

from collections.abc import Mapping, Sequence

Step = tuple[str, str]


def _step(*lines: str, template: str = "") -> Step:
    """Later lines are indented to stand clear of the step's number."""
    return "\n   ".join(lines), template


def _free_ports(ports: str) -> Step:
    return _step(
        f"If another filter, such as Amavis, uses port {ports}, choose a free one in its place,",
        "in nbfilter's config and in the lines below.",
    )


def _port_25(template: str, theirs: str) -> Step:
    return _step(
        "In master.cf, find the entry that runs smtpd for port 25: `smtp inet`, or with postscreen,",
        f"`smtpd pass`. Move any {theirs} option that it has to the",
        "127.0.0.1:10026 entry. Keep its other options, and add below them, indented:",
        template=template,
    )


_SIZE = _step(
    "Run `postconf message_size_limit`. If it is 0 or over 50000000, large mail will be refused.",
    "Set it to 50000000. Or, to keep a higher limit, set message_bytes 5% above it under [limits] in",
    "nbfilter's config, and bytes_in_flight no lower. Restart nbfilter after any change to its config.",
)
_NOTICES = _step(
    "Run these as root. They keep your users' folder names out of the bounces and delivery notices",
    "that Postfix returns to senders:",
    template="notices.sh",
)
_FORWARDS = _step(
    "Run these as root. They keep folder names out of mail that is forwarded to other sites, by taking",
    "nbfilter's fields from all that the `smtp` transport sends. If that also carries mail to your own",
    "mailbox server or content filter, first name the `relay` transport for those:",
    template="forwards.sh",
)
_RELOAD = _step("Run `postfix reload`.")

MTA_STEPS: Mapping[str, Sequence[Step]] = {
    "after-queue": [
        _free_ports("10025 or 10026"),
        _SIZE,
        _step("Add to Postfix's main.cf:", template="after-queue.main.cf"),
        _step("Add to the end of master.cf:", template="after-queue.master.cf"),
        _port_25("after-queue.smtpd", "content_filter"),
        _NOTICES,
        _FORWARDS,
        _RELOAD,
    ],
    "before-queue": [
        _step(
            "Run `postconf smtpd_milters smtpd_milter_maps`. If port 25 has a milter, there or in master.cf,",
            "stop and use the milter set-up: Postfix shows a milter no message that goes through a proxy.",
        ),
        _free_ports("10025 or 10026"),
        _SIZE,
        _step("Add to the end of Postfix's master.cf:", template="before-queue.master.cf"),
        _port_25("before-queue.smtpd", "content_filter, smtpd_proxy_filter or receive_override_options"),
        _NOTICES,
        _FORWARDS,
        _RELOAD,
    ],
    "lmtp": [
        _free_ports("10024"),
        _step(
            "Run `postconf virtual_transport mailbox_transport transport_maps`. Check that `next_hop` in",
            "nbfilter's config reaches the Dovecot that they deliver to. A port is written lmtp://HOST:PORT.",
            "In transport_maps, change each entry for Dovecot to nbfilter:inet:127.0.0.1:10024.",
        ),
        _SIZE,
        _step(
            "Add to Postfix's main.cf, in place of any virtual_transport line. For system users, write",
            "mailbox_transport instead:",
            template="lmtp.main.cf",
        ),
        _step("Add to the end of master.cf:", template="lmtp.master.cf"),
        _FORWARDS,
        _RELOAD,
    ],
    "milter": [
        _step("Run these once, as root. They put nbfilter after your other milters:", template="milter.sh"),
        _step(
            "If master.cf sets smtpd_milters for port 25, or you use smtpd_milter_maps, add nbfilter to",
            "those lists too, as docs/milter.md shows.",
        ),
        _step(
            "Run `postconf mail_owner`. If it is not postfix, add that account to `trusted_accounts` in",
            "nbfilter's [[listen]], and restart nbfilter. Only the mail server gets each user's own verdict.",
        ),
        _NOTICES,
        _FORWARDS,
        _RELOAD,
    ],
    "spamd": [
        _step(
            "Give spamc the option `-p 7830`. For Exim, add its account to the first [[listen]] in",
            "nbfilter's config, and restart nbfilter:",
            template="exim.toml",
        ),
        _step(
            "Add to Exim's main section, with the path of that listener's socket. If spamd_address is",
            "already set, remove that line and put its value in place of `127.0.0.1 783`:",
            template="exim.main",
        ),
        _step("Add at the top of Exim's DATA ACL:", template="exim.acl"),
        _step(
            "Set `bounce_return_message = false` in the main section, so that Exim's bounces do not show",
            "senders your users' folder names.",
        ),
        _step("Run `systemctl reload exim4`."),
    ],
}
