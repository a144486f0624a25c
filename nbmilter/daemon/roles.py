"""The processes that a set of settings calls for."""

import os
import threading

from nbmilter.config.settings import Settings
from nbmilter.daemon.child import ProcessContext, ProcessRole
from nbmilter.daemon.maintenance import Maintenance
from nbmilter.daemon.monitor import run_monitor
from nbmilter.daemon.submissions import look_after_submissions
from nbmilter.daemon.worker import run_worker
from nbmilter.quarantine.courier import Courier
from nbmilter.quarantine.reports import ReportReader
from nbmilter.smtp.delivery import deliverer
from nbmilter.store.logins import LoginTrafficStore
from nbmilter.store.sql.database import Database
from nbmilter.store.sql.opening import open_database

_BEHIND_MAIL = 5


def _run_maintenance(context: ProcessContext) -> None:
    settings, database = context.settings, _begin_side_job(context)
    courier = Courier(settings, database, deliverer(settings))
    threading.Thread(target=courier.look_after_outbox, args=(context.stop,), daemon=True).start()
    if settings.milter.listen:
        work = ReportReader(settings, database, courier), LoginTrafficStore(database), context.stop
        threading.Thread(target=look_after_submissions, args=work, daemon=True).start()
    Maintenance(context, database).run()
    courier.close()


def _run_imap(context: ProcessContext) -> None:
    from nbmilter.imap.service import serve

    context.report_alive()
    serve(context.settings, _begin_side_job(context), context.sockets.get("imap"), context.stop)


def _run_web(context: ProcessContext) -> None:
    from nbmilter.web.server import serve

    settings = context.settings
    context.report_alive()
    serve(
        settings,
        _begin_side_job(context),
        deliverer(settings),
        context.sockets["web"],
        context.stop,
    )


def _begin_side_job(context: ProcessContext) -> Database:
    os.nice(_BEHIND_MAIL)
    return open_database(context.settings)


MAINTENANCE = ProcessRole("maintenance", _run_maintenance)
WORKER = ProcessRole("worker", run_worker, ("smtp", "milter"), keeps_reporting=True)
MONITOR = ProcessRole("monitor", run_monitor, ("metrics",))
IMAP = ProcessRole("imap", _run_imap, ("imap",))
WEB = ProcessRole("web", _run_web, ("web",))


def roles_for(settings: Settings) -> list[ProcessRole]:
    """List the processes that are started once the maintenance process has an index for them."""
    return [
        *[WORKER] * settings.processes,
        *[IMAP] * settings.imap.is_used,
        *[WEB] * bool(settings.web.listen),
    ]
