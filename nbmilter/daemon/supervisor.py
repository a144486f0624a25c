"""The supervisor: binds the sockets, forks the other processes and replaces those that die.

It has no threads, so forking is safe. A reload starts a whole new group on the same sockets and
retires the old one only when the new one is ready, so bad settings leave the old ones running.
"""

import logging
import resource
import select
import signal
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count

from prometheus_client.multiprocess import mark_process_dead

from nbmilter import __version__, metrics
from nbmilter.config.settings import Settings
from nbmilter.daemon import systemd
from nbmilter.daemon.child import HANDLED_SIGNALS, Child, ProcessConfig, ProcessRole
from nbmilter.daemon.listeners import Listeners, wanted_addresses
from nbmilter.daemon.logs import configure_logging
from nbmilter.daemon.preflight import preflight
from nbmilter.daemon.roles import MAINTENANCE, MONITOR, WORKER, roles_for
from nbmilter.daemon.worker import FINISH_SECONDS, LINGER_SECONDS, REPORT_SECONDS
from nbmilter.errors import NbmilterError, SettingsError
from nbmilter.files import as_daemon

log = logging.getLogger(__name__)

# Senders wait in the backlog meanwhile. Postfix gives a milter 30 seconds.
_INDEX_SECONDS_AT_START = 15
_INDEX_SECONDS_AT_RELOAD = 300
_START_SECONDS = 60
_HANDOVER_SECONDS = 5
_SILENT_SECONDS = 5 * REPORT_SECONDS
_HANGING_SECONDS = 90
_SHORTEST_LIFE_SECONDS = 1


@dataclass(eq=False)
class _ProcessGroup:
    """The processes that run under one version of the settings."""

    config: ProcessConfig
    children: list[Child] = field(default_factory=list)
    restarts: list[tuple[float, ProcessRole]] = field(default_factory=list)


class Supervisor:
    """The daemon's first process."""

    def __init__(self, load_settings: Callable[[], Settings]) -> None:
        self._load_settings = load_settings
        self._listeners = Listeners()
        self._group: _ProcessGroup | None = None
        self._groups: list[_ProcessGroup] = []
        self._signals: set[int] = set()
        self._alarm, self._alarm_bell = socket.socketpair()
        self._watchdog_seconds = systemd.watchdog_seconds()
        self._watchdog_at = 0.0

    def run(self) -> None:
        settings = self._load_settings()
        configure_logging(settings.log.format)
        most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
        self._alarm_bell.setblocking(False)
        signal.set_wakeup_fd(self._alarm_bell.fileno())
        for number in (*HANDLED_SIGNALS, signal.SIGCHLD):
            signal.signal(number, lambda number, _: self._signals.add(number))
        with as_daemon(settings.state_dir):
            try:
                self._start(settings, _INDEX_SECONDS_AT_START)
                while not self._must_stop():
                    if signal.SIGHUP in self._signals:
                        self._signals.discard(signal.SIGHUP)
                        self._reload()
                    else:
                        self._poll()
            finally:
                self._stop()

    def _must_stop(self) -> bool:
        return bool(self._signals & {signal.SIGTERM, signal.SIGINT})

    def _start(self, settings: Settings, index_seconds: float) -> None:
        tls = preflight(settings)
        group = _ProcessGroup(ProcessConfig(settings, self._listeners.open(settings), tls))
        self._groups.append(group)
        if settings.metrics.listen:
            self._spawn(group, MONITOR)
        self._spawn(group, MAINTENANCE)
        self._await_readiness(group, index_seconds)
        for role in roles_for(settings):
            self._spawn(group, role)
        self._await_readiness(group, _START_SECONDS, but_for=MAINTENANCE)
        self._group = group
        self._dismiss_others()
        self._await_handover()
        metrics.SETTINGS_CURRENT.set(1)
        configure_logging(settings.log.format)
        listening = ", ".join(f"{name} on {at}" for name, at in wanted_addresses(settings).items())
        log.info("nbmilter %s is serving %s", __version__, listening)
        systemd.notify("READY=1")

    def _await_readiness(
        self, group: _ProcessGroup, seconds: float, but_for: ProcessRole | None = None
    ) -> None:
        deadline = time.monotonic() + seconds
        while not (self._must_stop() or time.monotonic() > deadline):
            if all(child.is_ready or child.role is but_for for child in group.children):
                return
            self._poll()
            if group.restarts:
                raise SettingsError("a process failed as it started; the lines above say why")

    def _await_handover(self) -> None:
        """Once a reload is announced, no new connection may meet the old settings."""
        deadline = time.monotonic() + _HANDOVER_SECONDS
        while time.monotonic() < deadline and any(
            child.dismissed_at and not child.is_closed for child in self._children()
        ):
            self._poll()

    def _reload(self) -> None:
        systemd.notify_reloading()
        try:
            self._start(self._load_settings(), _INDEX_SECONDS_AT_RELOAD)
        except Exception as error:
            is_bug = not isinstance(error, NbmilterError | OSError)
            log.error("not reloaded, the old settings stay: %s", error, exc_info=is_bug)
            metrics.SETTINGS_CURRENT.set(0)
            self._dismiss_others()
            systemd.notify("READY=1")

    def _stop(self) -> None:
        systemd.notify("STOPPING=1")
        self._group = None
        self._dismiss_others()
        while self._groups:
            self._poll()

    def _dismiss_others(self) -> None:
        self._listeners.keep_only(self._group.config.sockets if self._group else {})
        for group in self._groups:
            if group is not self._group:
                for child in group.children:
                    child.dismiss(is_replaced=self._group is not None)

    def _children(self) -> list[Child]:
        return [child for group in self._groups for child in group.children]

    def _spawn(self, group: _ProcessGroup, role: ProcessRole) -> None:
        children = self._children()
        taken = {child.name for child in children}
        name = next(name for n in count(1) if (name := f"{role.name}{n}") not in taken)
        own = [self._alarm, self._alarm_bell, *self._listeners.all(), *(c.line for c in children)]
        group.children.append(Child(role, name, group.config, own))

    def _poll(self) -> None:
        """Wait a moment for signals and reports, and replace the processes that need it."""
        lines = [self._alarm, *(child.line for child in self._children())]
        if self._alarm in select.select(lines, [], [], min(self._watchdog_seconds or 1, 0.25))[0]:
            self._alarm.recv(4096)
        now = time.monotonic()
        if self._watchdog_seconds and now >= self._watchdog_at:
            self._watchdog_at = now + self._watchdog_seconds / 2
            systemd.notify("WATCHDOG=1")
        for group in self._groups:
            for child in list(group.children):
                self._check_child(group, child, now)
        self._groups = [group for group in self._groups if group.children or group is self._group]
        if group_at_work := self._group:
            for restart in [it for it in group_at_work.restarts if it[0] <= now]:
                with suppress(OSError):  # Out of memory or processes: try again next time.
                    self._spawn(group_at_work, restart[1])
                    group_at_work.restarts.remove(restart)
        serving = [c for c in self._children() if c.is_ready and c.dismissed_at is None]
        heard = [child for child in serving if now < child.heard_at + _SILENT_SECONDS]
        metrics.WORKERS.set(sum(child.role is WORKER for child in heard))

    def _check_child(self, group: _ProcessGroup, child: Child, now: float) -> None:
        child.listen()
        code = child.exit_code()
        if code is not None:
            group.children.remove(child)
            child.line.close()
            mark_process_dead(child.name)  # type: ignore[no-untyped-call]
            if child.dismissed_at is None:
                ending = f"by signal {-code}" if code < 0 else f"with status {code}"
                log.error("%s (pid %d) ended %s", child.name, child.pid, ending)
                _replace(group, child)
        elif child.is_closed and child.dismissed_at is None:
            log.error("%s (pid %d) has stopped taking mail; replacing it", child.name, child.pid)
            child.dismiss(is_replaced=False)
            _replace(group, child)
        elif child.dismissed_at is not None:
            if now > child.dismissed_at + LINGER_SECONDS + FINISH_SECONDS + 5:
                child.kill()
        elif child.role.keeps_reporting and now > child.heard_at + _HANGING_SECONDS:
            log.error("%s (pid %d) hangs; killing it", child.name, child.pid)
            child.kill()


def _replace(group: _ProcessGroup, child: Child) -> None:
    metrics.RESTARTS.labels(child.role.name).inc()
    group.restarts.append((child.started_at + _SHORTEST_LIFE_SECONDS, child.role))
