"""`doctor`."""

import sys
from collections.abc import Callable, Iterable, Iterator

import click

from nbmilter.cli.context import Context
from nbmilter.cli.doctor import model, network, policy, postfix, storage
from nbmilter.cli.output import json_option, write_json, write_line
from nbmilter.config.settings import Settings
from nbmilter.errors import NbmilterError
from nbmilter.imap.diagnosis import diagnose
from nbmilter.records import Finding

# Each check, with what to do if it cannot even be made.
_CHECKS: list[tuple[str, Callable[[Settings], Iterable[Finding]], str]] = [
    ("permissions", storage.check_permissions, "Run this with sudo."),
    ("ports", network.check_listeners, "Run this with sudo."),
    ("next hop", network.check_next_hop, "Check smtp.next_hop."),
    ("release route", network.check_release_route, "Check quarantine.release_via."),
    ("certificate", network.check_certificate, "Point smtp.tls_certificate and tls_key at them."),
    ("database", storage.check_database, "Mend that. Meanwhile no mail is held."),
    ("model", model.check_model, "Check `state_dir`, `database` and `classifier`."),
    ("held mail", policy.check_held_mail_is_seen, "Check `state_dir` and `database`."),
    ("outbox", policy.check_outbox, "Check `state_dir` and `database`."),
    ("digests", policy.check_digests, "Mend digest.mailboxes_file or mailboxes_command."),
    ("sender lists", policy.check_sender_lists, "Check `state_dir` and `database`."),
    ("postfix", postfix.check_postfix, "Run `postfix check`."),
    ("imap", diagnose, "Check the `imap` settings."),
]


@click.command()
@json_option
@click.pass_obj
def doctor(context: Context, as_json: bool) -> None:
    """Check the installation, and say how to mend it. Exits 1 if anything fails."""
    failed = False
    for finding in _findings(context):
        failed = failed or finding.level == "fail"
        if as_json:
            write_json(finding)
            continue
        write_line(f"{finding.level.upper():5} {finding.topic}: {finding.text}")
        if finding.fix:
            write_line(f"      Fix: {finding.fix}")
    sys.exit(failed)


def _findings(context: Context) -> Iterator[Finding]:
    try:
        settings = context.settings
    except NbmilterError as error:
        yield Finding("fail", "settings", str(error), "Mend it; config/nbmilter.yaml has all keys.")
        return
    yield Finding("ok", "settings", str(context.config or "no file, so the defaults"))
    for topic, check, fix in _CHECKS:
        try:
            yield from check(settings)
        except (NbmilterError, OSError) as error:
            yield Finding("fail", topic, str(error), fix)
