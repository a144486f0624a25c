"""Checks of Postfix's own settings, as `postconf` reports them. MAIL_CONFIG picks the instance."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator

from nbmilter.cli.doctor.policy import can_hold_mail
from nbmilter.config.doors import DEFAULT_MAX_MESSAGE_BYTES
from nbmilter.config.settings import Settings
from nbmilter.config.values import Address
from nbmilter.errors import SettingsError
from nbmilter.records import Finding

_TOPIC = "postfix"
_GUIDE = "docs/postfix.md"
_SUBMISSION = re.compile(r"(.*:)?(submissions?|smtps|587|465)/inet")
_MILTER = re.compile(r"\{[^}]*\}|[^\s,]+")
_PORTS = {"smtp": "25/", "submission": "587/"}
_READ = (
    "message_size_limit",
    "smtpd_sasl_auth_enable",
    "smtpd_milters",
    "non_smtpd_milters",
    "smtpd_proxy_filter",
    "smtpd_proxy_options",
    "content_filter",
    "milter_protocol",
    "local_header_rewrite_clients",
    "enable_original_recipient",
    "milter_default_action",
    "syslog_name",
)

Parameters = dict[str, str]


def check_postfix(settings: Settings) -> Iterator[Finding]:
    trusts_results = bool(settings.classifier.trusted_authserv_ids)
    if trusts_results and settings.smtp.listen and settings.smtp.faces_internet:
        yield _forgeable("nbmilter's own port")
    program = shutil.which("postconf", path=f"{os.environ.get('PATH', '')}:/usr/sbin")
    if program is None:
        yield Finding("ok", _TOPIC, "postconf is not here, so its settings were not checked")
        if trusts_results:
            text = "Authentication-Results is trusted, but no milter is known to write it"
            yield Finding("warn", _TOPIC, text, f"Check that OpenDKIM runs first, as in {_GUIDE}.")
        return
    main, listeners = _read_postfix(program)
    filtered = [
        name
        for name, it in listeners.items()
        if _filters(settings, it) and not _is_submission(name, it)
    ]
    if not (filtered or settings.smtp.faces_internet):
        fix = f"Add the lines of one placement from {_GUIDE}."
        yield Finding("warn", _TOPIC, "no listener of this Postfix sends mail to nbmilter", fix)
        return
    faults = [
        *_faults_of_main(settings, main),
        *(it for name, values in listeners.items() for it in _faults(settings, name, values)),
    ]
    through = ", ".join(filtered) or "nbmilter's own port"
    yield from faults or [Finding("ok", _TOPIC, f"mail is filtered on {through}")]


def _read_postfix(program: str) -> tuple[Parameters, dict[str, Parameters]]:
    """Return main.cf's values, and the values in force for each smtpd of master.cf."""

    def postconf(*arguments: str) -> Parameters:
        done = subprocess.run([program, *arguments], capture_output=True, text=True)
        if done.returncode:
            raise SettingsError(done.stderr.strip())
        pairs = (line.partition(" =") for line in done.stdout.splitlines())
        return {name: value.strip() for name, _, value in pairs}

    main = postconf("-x", *_READ)
    listeners = {
        field.removesuffix("/command"): dict(main)
        for field, command in postconf("-F", "*/*/command").items()
        if command.split()[0] == "smtpd"
    }
    for key, value in postconf("-Px").items():
        service, _, name = key.rpartition("/")
        listeners.get(service, {})[name] = value
    return main, listeners


def _names(value: str, address: Address | None) -> bool:
    """Tell whether a milter list, a filter or a service name mentions our address."""
    if address is None:
        return False
    # A chrooted smtpd knows a socket by only the end of its path.
    ending = re.escape(address.path.rpartition("/")[2]) if address.path else str(address.port)
    return bool(re.search(rf"(?<![\w.]){ending}(?![\w.])", value))


def _filters(settings: Settings, values: Parameters) -> bool:
    through_proxy = f"{values['smtpd_proxy_filter']} {values['content_filter']}"
    return _names(through_proxy, settings.smtp.listen) or _names(
        values["smtpd_milters"], settings.milter.listen
    )


def _follows_a_milter(settings: Settings, values: Parameters) -> bool:
    """Tell whether another milter can edit a message's headers before nbmilter reads them."""
    milters = _MILTER.findall(values["smtpd_milters"])
    # With a before-queue filter, milters are shown the SMTP commands but not the message.
    if not milters or values["smtpd_proxy_filter"]:
        return False
    return not _names(milters[0], settings.milter.listen)


def _forgeable(listener: str) -> Finding:
    text = f"no milter writes Authentication-Results on {listener}, so any sender can forge a pass"
    fix = "Unset classifier.trusted_authserv_ids; nbmilter verifies senders itself."
    return Finding("fail", "sender proof", text, fix)


def _faults_of_main(settings: Settings, main: Parameters) -> Iterator[Finding]:
    for name, address in (
        ("non_smtpd_milters", settings.milter.listen),
        ("content_filter", settings.smtp.listen),
    ):
        if _names(main[name], address):
            text = f"{name} in main.cf sends local mail through nbmilter, where it can be held"
            yield Finding("fail", _TOPIC, text, f"Move it to port 25's line, as in {_GUIDE}.")


def _faults(settings: Settings, name: str, values: Parameters) -> Iterator[Finding]:
    smtp, milter = settings.smtp, settings.milter.listen
    listening_on = re.sub(r"\b(smtp|submission)/", lambda it: _PORTS[it[1]], name)
    is_next_hop = bool(smtp.listen) and _names(listening_on, smtp.next_hop)
    milters = values["smtpd_milters"]
    if is_next_hop or _names(listening_on, settings.release_route):
        if _filters(settings, values):
            fix = f"Give it the return listener's options from {_GUIDE}."
            yield Finding("fail", _TOPIC, f"{name} runs nbmilter again, so mail would loop", fix)
        elif values["local_header_rewrite_clients"] and not (
            is_next_hop and smtp.pass_client == "proxy"
        ):
            fix = "Add `-o local_header_rewrite_clients=` to it."
            yield Finding("warn", _TOPIC, f"{name} may rewrite headers and break DKIM", fix)
        return
    if _is_submission(name, values):
        yield from _faults_of_submission(settings, name, values)
        return
    if not _filters(settings, values):
        return
    if settings.classifier.trusted_authserv_ids and not _follows_a_milter(settings, values):
        yield _forgeable(name)
    if not _names(milters, milter):
        yield from _faults_of_proxied(settings, name, values)
        return
    if values["milter_protocol"] != "6":
        text = f"{name} speaks milter protocol {values['milter_protocol']}"
        yield Finding("fail", _TOPIC, text, "Set milter_protocol = 6.")
    if can_hold_mail(settings) and values["enable_original_recipient"] == "no":
        text = f"on {name}, holding mail for an alias can remove another recipient's copy"
        yield Finding("fail", _TOPIC, text, "Set enable_original_recipient = yes.")
    if not _names(_MILTER.findall(milters)[-1], milter):
        text = f"on {name} other milters run after nbmilter, so held mail skips them"
        yield Finding("warn", _TOPIC, text, "Put nbmilter last in the list.")


def _is_submission(name: str, values: Parameters) -> bool:
    logged_as = values["syslog_name"].rpartition("/")[2]
    return any(_SUBMISSION.fullmatch(it) for it in (name, f"{logged_as}/inet"))


def _faults_of_submission(settings: Settings, name: str, values: Parameters) -> Iterator[Finding]:
    milter = settings.milter.listen
    ours = [it for it in _MILTER.findall(values["smtpd_milters"]) if _names(it, milter)]
    fix = f"Give it the lines for the submission ports from {_GUIDE}."
    if ours:
        own_action = re.search(r"default_action\s*=\s*(\w+)", ours[0])
        if (own_action[1] if own_action else values["milter_default_action"]) != "accept":
            text = f"while nbmilter is down, your users cannot send through {name}"
            yield Finding("fail", _TOPIC, text, fix)
    elif milter and settings.correspondents.keep_days and not settings.imap.accounts:
        text = f"{name} does not tell nbmilter whom your users write to, so no reply is known"
        yield Finding("warn", _TOPIC, text, fix)
    if _names(f"{values['smtpd_proxy_filter']} {values['content_filter']}", settings.smtp.listen):
        fix = "Set `-o smtpd_proxy_filter=` and `-o content_filter=` on it."
        yield Finding("fail", _TOPIC, f"{name} sends your users' own mail through nbmilter", fix)


def _faults_of_proxied(settings: Settings, name: str, values: Parameters) -> Iterator[Finding]:
    if values["smtpd_sasl_auth_enable"] == "yes" and settings.local_domains is None:
        text = f"users can log in on {name}, and the proxy cannot tell their mail from others'"
        yield Finding("warn", _TOPIC, text, "Set local_domains, or use the milter.")
    if settings.policy.rejects_mail and values["content_filter"]:
        text = f"{name} filters after the queue, so rejected spam would bounce to forged senders"
        yield Finding("fail", _TOPIC, text, "Unset policy.reject_at.")
    if "speed_adjust" in values["smtpd_proxy_options"] and values["smtpd_proxy_filter"]:
        text = f"on {name}, one refused recipient fails a message for all"
        yield Finding("warn", _TOPIC, text, "Remove speed_adjust from smtpd_proxy_options.")
    ours = settings.smtp.max_message_bytes or DEFAULT_MAX_MESSAGE_BYTES
    if not 0 < int(values["message_size_limit"]) <= ours:
        text = f"{name} takes mail larger than {ours:,} bytes, which nbmilter may refuse"
        yield Finding("warn", _TOPIC, text, "Set smtp.max_message_bytes above message_size_limit.")
