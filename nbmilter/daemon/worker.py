"""A mail worker: one event loop that serves the proxy and the milter."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Protocol

import uvloop

from nbmilter.daemon.child import ProcessContext
from nbmilter.daemon.listeners import BACKLOG
from nbmilter.filtering.pipeline import Pipeline
from nbmilter.milter.session import MilterSession
from nbmilter.milter.submission import LoginRates, ReportIntake
from nbmilter.quarantine.courier import Courier
from nbmilter.quarantine.holding import Holder
from nbmilter.smtp.delivery import deliverer
from nbmilter.smtp.proxy import Proxy
from nbmilter.smtp.session import SmtpSession
from nbmilter.store.sql.opening import open_database

# After a reload, connections get this long to end by themselves before idle ones are closed.
LINGER_SECONDS = 30
FINISH_SECONDS = 60
REPORT_SECONDS = 2


class _Connection(Protocol):
    def leave(self) -> None: ...


def run_worker(context: ProcessContext) -> None:
    loop = uvloop.new_event_loop()
    loop.run_until_complete(_serve(context))


async def _serve(context: ProcessContext) -> None:
    settings, loop = context.settings, asyncio.get_running_loop()
    database = open_database(settings)
    pipeline = Pipeline(settings, database, context.stop.set)
    courier = Courier(settings, database, deliverer(settings))
    holder = Holder(database, courier, settings.own_name)
    proxy = Proxy(settings, pipeline, holder, context.tls)
    rates, reports = LoginRates(settings, database), ReportIntake(settings, database)
    connections: set[_Connection] = set()
    factories = {
        "smtp": lambda: SmtpSession(proxy, connections),
        "milter": lambda: MilterSession(
            settings.milter, pipeline, holder, rates, reports, connections
        ),
    }
    servers = [
        await loop.create_server(factories[name], sock=listener, backlog=BACKLOG)
        for name, listener in context.sockets.items()
    ]
    context.report_alive()
    # A thread of its own, so that the report does not queue behind large messages.
    waiter = ThreadPoolExecutor(1, "stop")
    while not await loop.run_in_executor(waiter, context.stop.wait, REPORT_SECONDS):
        context.report_alive()
        pipeline.budget.return_freed_memory()
    for server in servers:
        server.close()
    context.report_closed()
    await _drain(context, connections)
    courier.close()
    pipeline.close()


async def _drain(context: ProcessContext, connections: set[_Connection]) -> None:
    await asyncio.sleep(0.02)  # Connections that were just accepted have yet to be counted.
    deadline = time.monotonic() + LINGER_SECONDS
    while connections and context.is_replaced and time.monotonic() < deadline:
        await asyncio.sleep(0.05)
    deadline = time.monotonic() + FINISH_SECONDS
    while connections and time.monotonic() < deadline:
        for connection in list(connections):
            connection.leave()
        await asyncio.sleep(0.05)
