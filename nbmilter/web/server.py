"""The page's process. It shares nothing with mail flow but the database and the index file."""

import asyncio
import logging
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from aiohttp import web

from nbmilter.config.settings import Settings
from nbmilter.config.values import DAY
from nbmilter.engine.quarantine import Deliver
from nbmilter.engine.trainer import Trainer
from nbmilter.errors import StoreError
from nbmilter.web.app import make_app
from nbmilter.web.site import Site

log = logging.getLogger(__name__)

_THREADS = 8
_LAST_REQUESTS_SECONDS = 5
_FIRST_TIDY_SECONDS = 10
_TIDY_SECONDS = 3600


def serve(
    settings: Settings,
    trainer: Trainer,
    deliver: Deliver,
    listener: socket.socket,
    stop: threading.Event,
) -> None:
    """Answer on `listener` until `stop` is set."""
    site = Site(settings, trainer, deliver)
    threading.Thread(target=_tidy, args=(site, stop), name="web-tidy", daemon=True).start()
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


def _tidy(site: Site, stop: threading.Event) -> None:
    pause = _FIRST_TIDY_SECONDS
    while not stop.wait(pause):
        pause = _TIDY_SECONDS
        try:
            site.audit.expire(time.time() - site.settings.web.audit_keep_days * DAY)
        except StoreError as error:
            log.warning("old audit entries were not removed: %s", error)
        finally:
            site.database.close()
