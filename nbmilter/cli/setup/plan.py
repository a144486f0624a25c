"""Deciding what this machine needs. Nothing is changed here."""

from pathlib import Path

from nbmilter.cli.setup.doveconf import DovecotConfig
from nbmilter.cli.setup.dovecot import PUSH_SOCKET, DovecotPlan, sieve_obstacle
from nbmilter.cli.setup.machine import find_program, free_address
from nbmilter.cli.setup.polling import polling_lines
from nbmilter.cli.setup.postconf import PostfixConfig
from nbmilter.cli.setup.postfix import (
    LMTP_SOCKET,
    PostfixPlan,
    delivers_through_dovecot,
    has_virtual_users,
)
from nbmilter.cli.setup.settings_file import plan_settings
from nbmilter.cli.setup.steps import SetupStep
from nbmilter.config.settings import Settings
from nbmilter.errors import SettingsError

_USUAL_RETURN_PORT = 10026
_USUAL_MILTER_PORT = 10027
_NO_SIEVE_AT_DELIVERY = (
    "Postfix does not seem to deliver through Dovecot, so spam is tagged but not filed into Junk. "
    "--lmtp changes that."
)
_LMTP_CAUTION = (
    "With LMTP, mail goes where Dovecot keeps it, and procmail no longer runs. Dovecot refuses "
    "mail that needs SMTPUTF8, and mail for users whom it does not serve: give root an alias."
)


def plan_setup(
    settings: Settings, config: Path, *, with_dovecot: bool, dovecot_file: Path | None, lmtp: bool
) -> list[SetupStep]:
    """Return the steps in a safe order: each program is ready before another relies on it."""
    if not find_program("postconf"):
        raise SettingsError("postconf is not here; install Postfix first")
    postfix = PostfixConfig()
    missing = {}
    taken = postfix.mentioned_ports()
    milter = settings.milter.listen
    if not milter:
        milter = missing["milter", "listen"] = free_address(_USUAL_MILTER_PORT, taken)
    # With no file there is a proxy by default, which the new file turns off.
    release = settings.release_route if config.exists() else None
    if not release:
        release = free_address(_USUAL_RETURN_PORT, {*taken, milter.port})
        missing["quarantine", "release_via"] = release

    postfix_plan = PostfixPlan(postfix, milter)
    if not (settings.smtp.listen and settings.smtp.faces_internet):
        postfix_plan.filter_port_25(settings.smtp.listen)
    postfix_plan.watch_submission()
    postfix_plan.add_return_listener(release)

    by_hand = []
    dovecot = DovecotConfig(dovecot_file) if with_dovecot and find_program("doveconf") else None
    obstacle = sieve_obstacle(dovecot) if dovecot else None
    reroute = lmtp and not delivers_through_dovecot(postfix)
    if reroute and (obstacle or not dovecot or "lmtp" not in dovecot.protocols):
        raise SettingsError("--lmtp needs dovecot-lmtpd and dovecot-sieve; install them first")
    if obstacle or not dovecot:
        note = obstacle or "Without Dovecot, spam is tagged; docs/imap.md covers other servers."
        dovecot_step = SetupStep("Dovecot", notes=[note])
    else:
        dovecot_plan = DovecotPlan(dovecot)
        dovecot_plan.file_spam()
        socket = settings.imap.push_listen or PUSH_SOCKET
        if dovecot_plan.push_moves(socket) and not settings.imap.push_listen:
            missing["imap", "push_listen"] = socket
        if reroute:
            system_users = not has_virtual_users(postfix)
            dovecot_plan.take_lmtp(postfix.queue / LMTP_SOCKET, system_users=system_users)
            postfix_plan.deliver_by_lmtp()
        dovecot_step = dovecot_plan.step()
        if not delivers_through_dovecot(postfix):
            dovecot_step.notes.append(_LMTP_CAUTION if reroute else _NO_SIEVE_AT_DELIVERY)
        if "imap" in dovecot.protocols and not settings.imap.accounts:
            title = "IMAP polling, to learn good mail too (by hand: this login reads all mailboxes)"
            by_hand.append(SetupStep(title, polling_lines(dovecot, config)))
    return [plan_settings(config, missing, milter), dovecot_step, postfix_plan.step(), *by_hand]
