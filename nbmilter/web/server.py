"""The page's process. It shares nothing with mail flow but the database and the index file."""

import asyncio
import logging
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from aiohttp import web

from nbmilter.config.settings import Settings
from nbmilter.errors import NbmilterError
from nbmilter.quarantine.release import Deliver
from nbmilter.store.sql.database import Database
from nbmilter.web.app import make_app
from nbmilter.web.site import WebServices

log = logging.getLogger(__name__)

_PURGE_SECONDS = 2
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
    threading.Thread(target=_purge_deleted, args=(site, stop), daemon=True).start()
    try:
        asyncio.run(_answer(make_app(site, threads), listener, stop))
    finally:
        # A release that was cut short after its delivery would be repeated by whoever retries.
        threads.shutdown(cancel_futures=True)
        site.errands.shutdown(cancel_futures=True)


def _purge_deleted(site: WebServices, stop: threading.Event) -> None:
    complaint = None
    while not stop.wait(_PURGE_SECONDS):
        try:
            site.deletions.purge(time.time())
            complaint = None
        except Exception as error:
            if str(error) != complaint:
                is_bug = not isinstance(error, NbmilterError | OSError)
                log.error("deleted mail cannot be removed yet: %s", error, exc_info=is_bug)
            complaint = str(error)
    site.database.close()


async def _answer(app: web.Application, listener: socket.socket, stop: threading.Event) -> None:
    # No access log: a digest link's path is a secret.
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=_LAST_REQUESTS_SECONDS)
    await runner.setup()
    try:
        await web.SockSite(runner, listener).start()
        await asyncio.to_thread(stop.wait)
    finally:
        await runner.cleanup()
