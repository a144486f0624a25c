"""Giving a recipient a new link to their held mail."""

from nbmilter.config.settings import Settings
from nbmilter.config.values import DAY
from nbmilter.errors import DeliveryError, InputError, SettingsError, UnconfirmedError
from nbmilter.mail.addresses import mailbox_of
from nbmilter.operations.actor import Actor
from nbmilter.people.aliases import readers_of
from nbmilter.quarantine.digests.letter import envelope_for, write_link_letter
from nbmilter.quarantine.digests.links import Link, link_for
from nbmilter.quarantine.release import Deliver
from nbmilter.store.audit import AuditLog
from nbmilter.store.sql.database import Database
from nbmilter.store.web.rations import Ration, RationStore
from nbmilter.store.web.secret import signing_key

_IN_A_ROW = Ration("links in a row", 1, 300)
_IN_A_DAY = Ration("links in a day", 3, DAY)


def new_link(settings: Settings, database: Database, address: str) -> Link:
    """An alias leads to the link of its mailbox."""
    mailbox = mailbox_of(address)
    reader = readers_of(settings.digest, [mailbox]).get(mailbox)
    if reader is None:
        raise InputError(
            f"{mailbox} is not a mailbox, or an alias of one, "
            "in digest.mailboxes_file or digest.mailboxes_command"
        )
    if settings.web.base_url is None:
        raise SettingsError("the page's address is not known; set web.url")
    if (link := link_for(settings, database, reader)) is None:
        raise SettingsError("the page is locked; run `nbmilter web password`")
    return link


def send_link(actor: Actor, settings: Settings, deliver: Deliver, link: Link) -> None:
    message = write_link_letter(settings, link)
    deliver(envelope_for(settings, link.reader, message), [message])
    actor.record("send-link", link.reader)


def answer_request(
    settings: Settings, database: Database, deliver: Deliver, address: str, client: str
) -> None:
    """Send the link that a visitor has asked for, unless the mailbox has had enough of them."""
    link, rations = new_link(settings, database, address), RationStore(database)
    # Revoking the links renews the rations, since those already sent are of no more use.
    who = f"{link.reader} {signing_key(database).hex()}"
    if not (rations.take(_IN_A_ROW, who) and rations.take(_IN_A_DAY, who)):
        return
    try:
        send_link(Actor(AuditLog(database), "", client), settings, deliver, link)
    except DeliveryError as error:
        if not isinstance(error, UnconfirmedError):
            rations.give_back(_IN_A_ROW, who)
            rations.give_back(_IN_A_DAY, who)
        raise
