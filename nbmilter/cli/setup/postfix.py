"""What Postfix needs: the milter on port 25 and the submission ports, and the return listener."""

import os
import re
import shlex
from itertools import count
from pathlib import Path

from nbmilter.cli.setup.machine import await_answer, is_free, reachable, run, runs_systemd
from nbmilter.cli.setup.postconf import PostfixConfig
from nbmilter.cli.setup.steps import SetupStep
from nbmilter.config.values import Address
from nbmilter.errors import SettingsError

LMTP_SOCKET = "private/dovecot-lmtp"

# Behind postscreen, port 25's smtpd is a `pass` service.
_PORT_25 = re.compile(r"(.*:)?(smtp|25)/inet|.*/pass")
_SUBMISSION = re.compile(r"(.*:)?(submissions?|smtps|587|465)/inet")
_MILTER = re.compile(r"\{[^}]*\}|[^\s,]+")
_OPTIONAL = "default_action=accept, connect_timeout=2s, command_timeout=2s, content_timeout=5s"
_RETURN_PARAMETERS = {"return_milters": "", "return_overrides": "no_header_body_checks"}
_RETURN_OPTIONS = {
    "syslog_name": "postfix/filtered",
    "smtpd_milters": "$return_milters",
    "content_filter": "",
    "smtpd_proxy_filter": "",
    "mynetworks": "127.0.0.0/8",
    "smtpd_authorized_xforward_hosts": "127.0.0.0/8",
    "smtpd_client_restrictions": "",
    "smtpd_helo_restrictions": "",
    "smtpd_sender_restrictions": "",
    "smtpd_relay_restrictions": "permit_mynetworks,reject",
    "smtpd_recipient_restrictions": "",
    "smtpd_data_restrictions": "",
    "smtpd_end_of_data_restrictions": "",
    "smtpd_tls_security_level": "none",
    "local_header_rewrite_clients": "",
    "receive_override_options": "$return_overrides",
    "message_size_limit": "0",
    "cleanup_service_name": "return-cleanup",
}


def has_virtual_users(postfix: PostfixConfig) -> bool:
    return bool(postfix.main["virtual_mailbox_domains"])


def delivers_through_dovecot(postfix: PostfixConfig) -> bool:
    names = ["mailbox_transport", "mailbox_command", "local_transport"]
    route = " ".join(
        postfix.main[name]
        for name in (["virtual_transport"] if has_virtual_users(postfix) else names)
    )
    return "lmtp" in route or "dovecot" in route


class PostfixPlan:
    """Collects the postconf edits that this Postfix still lacks."""

    def __init__(self, postfix: PostfixConfig, milter: Address) -> None:
        self._postfix = postfix
        self._milter = reachable(milter)
        self._parameters: dict[str, str] = {}
        self._services: dict[str, str] = {}
        self._options: dict[str, str] = {}
        self._notes: list[str] = []
        self._new_listener: Address | None = None

    def filter_port_25(self, proxy: Address | None) -> None:
        """Add the milter, except where mail already goes through our `proxy`."""
        listeners = [it for it in self._listeners() if _PORT_25.fullmatch(it)]
        if not listeners:
            raise SettingsError("master.cf has no smtpd on port 25; see docs/postfix.md")
        for service in listeners:
            before_queue = self._postfix.value(service, "smtpd_proxy_filter")
            after_queue = self._postfix.value(service, "content_filter")
            if proxy and re.search(rf":{proxy.port}\b", f"{before_queue} {after_queue}"):
                continue
            if any(map(self._is_ours, self._milters(service))):
                continue
            if obstacle := self._obstacle(service):
                raise SettingsError(f"{obstacle}; choose a placement from docs/postfix.md")
            self._add_milter(service, "inbound_milters", self._endpoint(service), first=False)
            if after_queue:
                self._notes.append(
                    f"Released mail will skip {after_queue}, the content_filter of {service}. "
                    "If it must not, set that on the return listener too."
                )

    def watch_submission(self) -> None:
        """nbmilter notes whom people write to, and must never be what stops them sending."""
        listeners = [it for it in self._listeners() if self._is_submission(it)]
        if not listeners:
            self._notes.append("There is no submission port. Run this again if you add one.")
        for service in listeners:
            ours = [it for it in self._milters(service) if self._is_ours(it)]
            if ours and all(re.search(r"default_action\s*=\s*accept", it) for it in ours):
                continue
            if obstacle := self._obstacle(service):
                self._notes.append(f"{obstacle}, so it is left alone.")
                continue
            entry = f"{{ {self._endpoint(service)}, {_OPTIONAL} }}"
            # A DKIM signer must come after any milter that may add a header.
            self._add_milter(service, "submission_milters", entry, first=True)

    def add_return_listener(self, address: Address) -> None:
        if any(re.fullmatch(rf"(.*:)?{address.port}/inet", it) for it in self._postfix.services):
            return
        if address.host not in ("127.0.0.1", "localhost"):
            self._notes.append(f"Add the return listener at {address} as docs/postfix.md shows.")
            return
        if not is_free(address):
            raise SettingsError(f"another program has {address}; change quarantine.release_via")
        self._new_listener = address
        for name, value in _RETURN_PARAMETERS.items():
            if not self._postfix.defines(name):
                self._parameters[name] = value
        if "return-cleanup/unix" not in self._postfix.services:
            self._services["return-cleanup/unix"] = "return-cleanup unix n - n - 0 cleanup"
            self._options["return-cleanup/unix/message_size_limit"] = "0"
        self._services[f"{address}/inet"] = f"{address} inet n - n - - smtpd"
        options = dict(_RETURN_OPTIONS)
        if self._postfix.main.get("smtpd_milter_maps"):
            options["smtpd_milter_maps"] = ""
        self._options |= {f"{address}/inet/{name}": value for name, value in options.items()}

    def deliver_by_lmtp(self) -> None:
        name = "virtual_transport" if has_virtual_users(self._postfix) else "mailbox_transport"
        self._parameters[name] = f"lmtp:unix:{LMTP_SOCKET}"

    def step(self) -> SetupStep:
        edits = [
            [flag, *(f"{name}={value}" for name, value in values.items())]
            for flag, values in (
                ("-e", self._parameters),
                ("-M", self._services),
                ("-P", self._options),
            )
            if values
        ]
        step = SetupStep("Postfix", notes=self._notes)
        if not edits:
            return step
        step.files = self._postfix.edited(edits)
        for flag, *assignments in edits:
            step.lines += " \\\n  ".join(
                [f"postconf {flag}", *map(shlex.quote, assignments)]
            ).split("\n")
        if _is_running():
            step.lines.append("postfix reload")
            step.activate, step.recover = self._reload, _revive
        elif os.geteuid() == 0:
            step.notes.append("Postfix is not running. The changes take effect when it starts.")
        return step

    def _reload(self) -> None:
        run("postfix", "reload")
        if self._new_listener:
            await_answer(self._new_listener, "Postfix's log has the cause.", greeting=b"220")
        run("postfix", "status")

    def _listeners(self) -> list[str]:
        services = self._postfix.services.items()
        return [name for name, program in services if program == "smtpd"]

    def _is_submission(self, service: str) -> bool:
        """One on another port is known by its name in the log, as `doctor` knows it."""
        logged_as = self._postfix.value(service, "syslog_name").rpartition("/")[2]
        names = (service, f"{logged_as}/inet")
        return not _PORT_25.fullmatch(service) and any(map(_SUBMISSION.fullmatch, names))

    def _milters(self, service: str) -> list[str]:
        return _MILTER.findall(self._postfix.value(service, "smtpd_milters"))

    def _obstacle(self, service: str) -> str | None:
        if self._postfix.value(service, "smtpd_proxy_filter"):
            return f"{service} has an smtpd_proxy_filter, which hides messages from milters"
        if "no_milters" in self._postfix.value(service, "receive_override_options"):
            return f"{service} has no_milters in its receive_override_options"
        return None

    def _is_ours(self, entry: str) -> bool:
        kind, _, place = re.split(r"[\s,]+", entry.strip("{} "))[0].partition(":")
        if kind == "inet":
            host, _, port = place.rpartition(":")
            hosts = (self._milter.host, "localhost")
            return port == str(self._milter.port) and host.strip("[]") in hosts
        # A chrooted smtpd takes even an absolute path to start at the queue directory.
        return Path(self._milter.path) in (Path(place), self._postfix.queue / place.lstrip("/"))

    def _endpoint(self, service: str) -> str:
        if not self._milter.path:
            return f"inet:{self._milter}"
        path, queue = Path(self._milter.path), self._postfix.queue
        if path.is_relative_to(queue):
            return f"unix:{path.relative_to(queue)}"
        if self._postfix.is_chrooted(service):
            raise SettingsError(
                f"{service} is chrooted and cannot reach {path}; set milter.listen to "
                f"127.0.0.1:10027, or to unix:{queue}/nbmilter/milter.sock as in docs/postfix.md"
            )
        return str(self._milter)

    def _add_milter(self, service: str, name: str, entry: str, *, first: bool) -> None:
        """Give a listener our milter, before or after its present ones."""
        # `$smtpd_milters` would refer to itself once the listener overrides it, so it is copied.
        others = self._postfix.as_written(service, "smtpd_milters")
        if any(map(self._is_ours, milters := self._milters(service))):
            others = ", ".join(it for it in milters if not self._is_ours(it))
        value = entry
        if milters and others:
            value = f"{entry}, {others}" if first else f"{others}, {entry}"
        name = next(
            candidate
            for candidate in (name if number == 1 else f"{name}_{number}" for number in count(1))
            if self._parameters.get(candidate, value) == value
            and not self._postfix.defines(candidate)
        )
        if value != entry and name not in self._parameters:
            self._notes.append(f"{name} keeps the milters of {service}. Add later ones there too.")
        self._parameters[name] = value
        self._options[f"{service}/smtpd_milters"] = f"${name}"
        # Postfix negotiates down for a milter that speaks an older version (MILTER_README).
        if self._postfix.value(service, "milter_protocol") != "6":
            self._options[f"{service}/milter_protocol"] = "6"
        if self._postfix.value(service, "smtpd_milter_maps"):
            self._notes.append(f"On {service}, clients in smtpd_milter_maps will skip nbmilter.")


def _is_running() -> bool:
    try:
        run("postfix", "status")
    except SettingsError:
        return False
    return True


def _revive() -> None:
    """Postfix's master exits if a reload gives it a listener that it cannot open."""
    if _is_running():
        run("postfix", "reload")
    elif runs_systemd() and "MAIL_CONFIG" not in os.environ:
        run("systemctl", "restart", "postfix")
    else:
        run("postfix", "start")
