"""A forked process of the daemon, as the supervisor sees it and as it sees itself."""

import gc
import logging
import os
import signal
import socket
import ssl
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NoReturn

from nbmilter.config.settings import Settings
from nbmilter.daemon.metric_files import write_as
from nbmilter.errors import NbmilterError

log = logging.getLogger(__name__)

HANDLED_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)
_STOP, _RETIRE, _ALIVE, _CLOSED = b"s", b"r", b"a", b"c"


@dataclass(frozen=True)
class ProcessConfig:
    """What one group of processes runs with. A replacement gets the same, certificate included."""

    settings: Settings
    sockets: dict[str, socket.socket]
    tls: ssl.SSLContext | None


@dataclass
class ProcessContext:
    """What a child is given. `stop` is set when it is told to, or when the supervisor dies."""

    settings: Settings
    sockets: dict[str, socket.socket]
    tls: ssl.SSLContext | None
    line: socket.socket
    stop: threading.Event = field(default_factory=threading.Event)
    is_replaced: bool = False  # Others have taken over, so there is no hurry to go.

    def report_alive(self) -> None:
        """The first report says that the child is ready."""
        _tell(self.line, _ALIVE)

    def report_closed(self) -> None:
        """No new connection will be taken."""
        _tell(self.line, _CLOSED)


@dataclass(frozen=True)
class ProcessRole:
    """A kind of process: what it runs, and which listeners it gets."""

    name: str
    run: Callable[[ProcessContext], None]
    listeners: tuple[str, ...] = ()
    keeps_reporting: bool = False  # Silence means that it hangs.


class Child:
    """A forked process, as the supervisor sees it."""

    def __init__(
        self,
        role: ProcessRole,
        name: str,
        config: ProcessConfig,
        parents_own: Iterable[socket.socket],
    ) -> None:
        self.role = role
        self.name = name
        self.is_ready = self.is_closed = False
        self.dismissed_at: float | None = None
        self.started_at = self.heard_at = time.monotonic()
        self.line, their_end = socket.socketpair()
        own = {door: it for door, it in config.sockets.items() if door in role.listeners}
        gc.freeze()  # Or the child's collector would touch, and so copy, all that it shares.
        signal.pthread_sigmask(signal.SIG_BLOCK, HANDLED_SIGNALS)
        try:
            self.pid = os.fork()
            if self.pid == 0:
                unused = [it for it in (self.line, *parents_own) if it not in own.values()]
                _run_child(
                    role, name, ProcessContext(config.settings, own, config.tls, their_end), unused
                )
        finally:
            signal.pthread_sigmask(signal.SIG_UNBLOCK, HANDLED_SIGNALS)
            their_end.close()

    def listen(self) -> None:
        with suppress(OSError):
            if news := self.line.recv(4096, socket.MSG_DONTWAIT):
                self.is_ready, self.heard_at = True, time.monotonic()
                self.is_closed = self.is_closed or _CLOSED in news

    def dismiss(self, *, is_replaced: bool) -> None:
        self.dismissed_at = self.dismissed_at or time.monotonic()
        _tell(self.line, _RETIRE if is_replaced else _STOP)

    def kill(self) -> None:
        os.kill(self.pid, signal.SIGKILL)

    def exit_code(self) -> int | None:
        """Reap the process if it has ended. A negative code is the signal that ended it."""
        pid, status = os.waitpid(self.pid, os.WNOHANG)
        return os.waitstatus_to_exitcode(status) if pid else None


def _tell(line: socket.socket, news: bytes) -> None:
    with suppress(OSError):  # The other end has gone, which is noticed elsewhere.
        line.send(news, socket.MSG_DONTWAIT)


def _run_child(
    role: ProcessRole, name: str, context: ProcessContext, unused: list[socket.socket]
) -> NoReturn:
    code = 1
    try:
        signal.set_wakeup_fd(-1)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        # A terminal signals the whole group; the supervisor decides what follows.
        signal.signal(signal.SIGINT, lambda *_: None)
        signal.signal(signal.SIGHUP, lambda *_: None)
        signal.signal(signal.SIGTERM, lambda *_: context.line.shutdown(socket.SHUT_RD))
        signal.pthread_sigmask(signal.SIG_UNBLOCK, HANDLED_SIGNALS)
        for inherited in unused:
            inherited.close()
        write_as(name)
        threading.Thread(target=_await_stop, args=(context,), daemon=True).start()
        role.run(context)
        code = 0
    except NbmilterError as error:
        log.error("%s: %s", name, error)
    except BaseException:
        log.exception("%s failed", name)
    finally:
        # Threads that hang on a silent server must not keep the process, nor may the
        # supervisor's clean-up run here.
        os._exit(code)


def _await_stop(context: ProcessContext) -> None:
    with suppress(OSError):
        while context.line.recv(1) == _RETIRE:
            context.is_replaced = True
            context.stop.set()
    context.is_replaced = False
    context.stop.set()
