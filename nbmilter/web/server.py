"""The page's process. It shares nothing with mail flow but the database and the index file."""

import asyncio
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

from aiohttp import web

from nbmilter.config.settings import Settings
from nbmilter.quarantine.release import Deliver
from nbmilter.store.sql.database import Database
from nbmilter.web.app import make_app
from nbmilter.web.site import WebServices

_THREADS = 8
_LAST_REQUESTS_SECONDS = 5


def serve(
    settings: Settings,
    database: Database,
    deliver: Deliver,
    listener: socket.socket,
    stop: threading.Event,
) -> None:
    """Answer on `listener` until `stop` is set."""
    site = WebServices(settings, database, deliver)
    threads = ThreadPoolExecutor(_THREADS, "web")
    try:
        asyncio.run(_answer(make_app(site, threads), listener, stop))
    finally:
        # A release that was cut short after its delivery would be repeated by whoever retries.
        threads.shutdown(cancel_futures=True)


async def _answer(app: web.Application, listener: socket.socket, stop: threading.Event) -> None:
    # No access log: a digest link's path is a secret.
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=_LAST_REQUESTS_SECONDS)
    await runner.setup()
    try:
        await web.SockSite(runner, listener).start()
        await asyncio.to_thread(stop.wait)
    finally:
        await runner.cleanup()
