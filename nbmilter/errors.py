"""Failures that an operator can act on. Anything else that is raised is a bug."""


class NbmilterError(Exception):
    """The text names the cause and, where there is one, the fix."""


class SettingsError(NbmilterError):
    """The settings cannot be used."""


class InputError(NbmilterError):
    """A file or an argument cannot be read as what it should be."""


class StoreError(NbmilterError):
    """The database refused the work or cannot be reached."""


class DeliveryError(NbmilterError):
    """Another mail server did not take a message."""


class RefusedError(DeliveryError):
    """It said so, in `reply`."""

    def __init__(self, explanation: str, reply: bytes) -> None:
        super().__init__(explanation)
        self.reply = reply


class ClientRefusedError(RefusedError):
    """The next hop works, but will not serve this client."""


class UnconfirmedError(DeliveryError):
    """It was sent the whole message and did not answer, so it may have taken it after all."""


class StoreUnavailableError(StoreError):
    """The database can store nothing for now. Mail flows on without it."""


class StoreUnreachableError(StoreUnavailableError):
    """The database server is down or silent."""


class LockedError(StoreUnavailableError):
    """Another process has kept a lock for too long."""


class NewerSchemaError(StoreError):
    """A later release has migrated the database."""


class PeerError(Exception):
    """The other end of a connection broke its protocol."""
