"""The processes that a set of settings calls for."""

import os

from nbmilter.config.settings import Settings
from nbmilter.daemon.child import Duty, Role
from nbmilter.daemon.keeper import Keeper
from nbmilter.daemon.monitor import run_monitor
from nbmilter.daemon.worker import run_worker
from nbmilter.engine.trainer import Trainer
from nbmilter.smtp.delivery import deliverer
from nbmilter.store.opening import open_database

_BEHIND_MAIL = 5


def _run_imap(duty: Duty) -> None:
    from nbmilter.imap.service import serve

    duty.report_alive()
    serve(duty.settings, _begin_side_job(duty), duty.sockets.get("imap"), duty.stop)


def _run_web(duty: Duty) -> None:
    from nbmilter.web.server import serve

    settings = duty.settings
    duty.report_alive()
    serve(settings, _begin_side_job(duty), deliverer(settings), duty.sockets["web"], duty.stop)


def _begin_side_job(duty: Duty) -> Trainer:
    os.nice(_BEHIND_MAIL)
    return Trainer(duty.settings, open_database(duty.settings))


KEEPER = Role("keeper", lambda duty: Keeper(duty, _begin_side_job(duty)).run())
WORKER = Role("worker", run_worker, ("smtp", "milter"), keeps_reporting=True)
MONITOR = Role("monitor", run_monitor, ("metrics",))
IMAP = Role("imap", _run_imap, ("imap",))
WEB = Role("web", _run_web, ("web",))


def roles_for(settings: Settings) -> list[Role]:
    """List the processes that are started once the keeper has an index for them."""
    return [
        *[WORKER] * settings.processes,
        *[IMAP] * settings.imap.is_used,
        *[WEB] * bool(settings.web.listen),
    ]
