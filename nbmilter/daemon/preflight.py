"""What must hold before the daemon starts or reloads, beyond the settings being well formed."""

import logging
import ssl

from nbmilter.bayes.model import model_for
from nbmilter.config.settings import Settings
from nbmilter.errors import NewerSchemaError, SettingsError, StoreError
from nbmilter.smtp.tls import server_context
from nbmilter.store.sql.opening import open_database

log = logging.getLogger(__name__)


def preflight(settings: Settings) -> ssl.SSLContext | None:
    """Raise if the daemon cannot work, and return the TLS context that its workers will use."""
    if not (
        settings.smtp.listen
        or settings.milter.listen
        or settings.web.listen
        or settings.imap.is_used
    ):
        raise SettingsError("there is nothing to serve; set smtp.listen or milter.listen")
    model_for(settings)
    tls = server_context(settings.smtp)
    database = open_database(settings)
    try:
        database.value("SELECT 1")
    except NewerSchemaError:
        raise
    except StoreError as error:
        log.error("starting without the database, which mail does not need: %s", error)
    finally:
        database.close()  # A connection must not cross a fork.
    return tls
