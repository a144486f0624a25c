"""Forwards to the report addresses, from when they are accepted until they have been taught."""

from msgspec import Struct
from msgspec.structs import astuple

from nbmilter.records import Label
from nbmilter.store.sql.database import Database, columns_of


class MailedReport(Struct, frozen=True):
    """A forward, and who sent it. Only `login` has been checked."""

    id: str
    login: str
    sender: str  # Of the envelope.
    label: Label
    message: bytes


_COLUMNS = columns_of(MailedReport)


class MailedReportStore:
    """The reports that wait."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, report: MailedReport) -> None:
        """It is synced when this returns."""
        id, login, sender, label, message = astuple(report)
        self._database.require_room(len(message))
        self._database.insert(
            "mailed_reports", _COLUMNS, [(id, login, sender, label.value, message)]
        )

    def ids(self) -> list[str]:
        """List them, oldest first."""
        return self._database.column("SELECT id FROM mailed_reports ORDER BY id")

    def get(self, id: str) -> MailedReport | None:
        query = f"SELECT {_COLUMNS} FROM mailed_reports WHERE id = ?"
        for _, login, sender, label, message in self._database.rows(query, (id,)):
            return MailedReport(id, login, sender, Label(label), bytes(message))
        return None

    def remove(self, id: str) -> None:
        self._database.execute("DELETE FROM mailed_reports WHERE id = ?", (id,))

    def erase(self, name: str) -> None:
        """Remove the reports of a login or an address, which is given in lower case."""
        query = "DELETE FROM mailed_reports WHERE login = ? OR LOWER(sender) = ?"
        self._database.execute(query, (name, name))
