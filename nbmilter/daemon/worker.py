"""A mail worker: one event loop that serves the proxy and the milter."""

import asyncio
import time
from typing import Protocol

import uvloop

from nbmilter.daemon.child import Duty
from nbmilter.daemon.listeners import BACKLOG
from nbmilter.engine.gate import Gate
from nbmilter.milter.session import MilterSession
from nbmilter.smtp.proxy import Proxy
from nbmilter.smtp.session import Session
from nbmilter.store.opening import open_database

# After a reload, connections get this long to end by themselves before idle ones are closed.
LINGER_SECONDS = 30
FINISH_SECONDS = 60
_REPORT_SECONDS = 5


class _Connection(Protocol):
    def leave(self) -> None: ...


def run_worker(duty: Duty) -> None:
    loop = uvloop.new_event_loop()
    loop.run_until_complete(_serve(duty))


async def _serve(duty: Duty) -> None:
    settings, loop = duty.settings, asyncio.get_running_loop()
    gate = Gate(settings, open_database(settings))
    proxy = Proxy(settings, gate, duty.tls)
    connections: set[_Connection] = set()
    factories = {
        "smtp": lambda: Session(proxy, connections),
        "milter": lambda: MilterSession(settings.milter, gate, connections),
    }
    servers = [
        await loop.create_server(factories[name], sock=listener, backlog=BACKLOG)
        for name, listener in duty.sockets.items()
    ]
    duty.report_alive()
    while not await asyncio.to_thread(duty.stop.wait, _REPORT_SECONDS):
        duty.report_alive()
    for server in servers:
        server.close()
    duty.report_closed()
    await _drain(duty, connections)
    gate.close()


async def _drain(duty: Duty, connections: set[_Connection]) -> None:
    await asyncio.sleep(0.02)  # Connections that were just accepted have yet to be counted.
    deadline = time.monotonic() + LINGER_SECONDS
    while connections and duty.is_replaced and time.monotonic() < deadline:
        await asyncio.sleep(0.05)
    deadline = time.monotonic() + FINISH_SECONDS
    while connections and time.monotonic() < deadline:
        for connection in list(connections):
            connection.leave()
        await asyncio.sleep(0.05)
