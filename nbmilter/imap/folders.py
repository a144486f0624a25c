"""What a folder means: as set by hand, else by its special use (RFC 6154, 2), else by its name."""

import re
from collections.abc import Collection, Mapping

from msgspec import Struct

from nbmilter.config.imap import FolderSettings
from nbmilter.learning.mailbox.rules import FolderRole
from nbmilter.store.imap_state import digest


class Folder(Struct, frozen=True):
    """A folder's full name, and what mail in it means."""

    name: str
    role: FolderRole

    @property
    def id(self) -> int:
        return digest(self.name.encode(errors="replace"))


class ListedFolder(Struct, frozen=True):
    """A folder as the server describes it. Attributes are in lower case."""

    attributes: Collection[str] = ()
    delimiter: str = ""
    is_shared: bool = False


_UNSELECTABLE = {"\\noselect", "\\nonexistent"}
_BY_ATTRIBUTE = {
    "\\junk": FolderRole.JUNK,
    "\\archive": FolderRole.ARCHIVE,
    **dict.fromkeys(("\\trash", "\\sent", "\\drafts"), FolderRole.IGNORED),
    # These are views of mail that lies elsewhere, Junk perhaps included.
    **dict.fromkeys(("\\all", "\\flagged", "\\important"), FolderRole.IGNORED),
}
# Compared in lower case, and by their letters alone.
_COMMON_NAMES = {
    FolderRole.JUNK: """
        junk spam junkemail junkmail bulkmail spamverdacht unerwünscht courrierindésirable
        indésirables pourriel correonodeseado postaindesiderata lixoeletrônico ongewensteemail
        skräppost wiadomościśmieci спам нежелательнаяпочта 垃圾邮件 迷惑メール
    """,
    FolderRole.ARCHIVE: """
        archive archives archiv archivo archivio arquivo archief arkiv archiwum архив
    """,
    FolderRole.LEARN_SPAM: "learnspam",
    FolderRole.LEARN_HAM: "learnham",
    FolderRole.IGNORED: """
        trash bin deleted deleteditems deletedmessages expunged papierkorb gelöscht
        gelöschteelemente gelöschteobjekte corbeille élémentssupprimés papelera elementoseliminados
        cestino postaeliminata lixeira lixo itensexcluídos prullenbak verwijderdeitems papperskorg
        papperskorgen kosz elementyusunięte koš корзина удаленные удалённые 已删除 已删除邮件 ゴミ箱
        削除済みアイテム drafts entwürfe brouillons borradores outbox templates
    """,
}
_SENT_NAMES = [
    "sent",
    "sentitems",
    "sentmessages",
    "sentmail",
    "gesendet",
    "gesendeteelemente",
    "gesendeteobjekte",
    "envoyés",
    "élémentsenvoyés",
    "enviados",
    "elementosenviados",
    "itensenviados",
    "postainviata",
    "verzonden",
    "verzondenitems",
    "skickat",
    "wysłane",
    "отправленные",
    "已发送",
    "送信済みアイテム",
]
_BY_NAME = {name: role for role, names in _COMMON_NAMES.items() for name in names.split()}
_BY_NAME |= dict.fromkeys(_SENT_NAMES, FolderRole.IGNORED)
# Moving spam to "Old spam" or "Phishing samples" does not make it good mail.
_SUSPECT = re.compile(r"spam|junk|phish|scam|virus|quarant")
_DENIED = re.compile(r"(?<![a-z])no[tn]?[\W_]*(?:spam|junk)")


def usable_folders(listing: Mapping[str, ListedFolder], by_hand: FolderSettings) -> list[Folder]:
    """Return the folders to read. Junk is last: of two new copies, the one in Junk counts."""
    folders = [
        Folder(name, role)
        for name, listed in sorted(listing.items())
        if _UNSELECTABLE.isdisjoint(listed.attributes)
        and (role := role_of(name, listing, by_hand)) is not FolderRole.IGNORED
    ]
    return sorted(folders, key=lambda folder: folder.role is FolderRole.JUNK)


def sent_folders(listing: Mapping[str, ListedFolder], by_hand: FolderSettings) -> list[Folder]:
    """Return the folders of the user's own sent mail. They teach the model nothing."""

    def is_sent(name: str, listed: ListedFolder) -> bool:
        leaf = name.removeprefix(f"INBOX{listed.delimiter}")
        is_nested = bool(listed.delimiter) and listed.delimiter in leaf
        return "\\sent" in listed.attributes or (not is_nested and _letters(leaf) in _SENT_NAMES)

    return [
        Folder(name, FolderRole.IGNORED)
        for name, listed in sorted(listing.items())
        if is_sent(name, listed)
        and _UNSELECTABLE.isdisjoint(listed.attributes)
        and not (listed.is_shared or _role_by_hand(name, by_hand))
    ]


def _letters(name: str) -> str:
    return "".join(filter(str.isalpha, name.lower()))


def role_of(name: str, listing: Mapping[str, ListedFolder], by_hand: FolderSettings) -> FolderRole:
    listed = listing.get(name, ListedFolder())
    if role := _role_by_hand(name, by_hand):
        return role
    if listed.is_shared:
        return FolderRole.IGNORED
    if name.upper() == "INBOX":
        return FolderRole.INBOX
    for attribute, role in _BY_ATTRIBUTE.items():
        if attribute in listed.attributes:
            return role
    parent, leaf = "", name
    if listed.delimiter:
        parent, _, leaf = name.rpartition(listed.delimiter)
    above = FolderRole.INBOX
    if parent:
        known = {parent: ListedFolder((), listed.delimiter)} if parent not in listing else listing
        above = role_of(parent, known, by_hand)
    return _role_by_name(leaf, above)


def _role_by_hand(name: str, by_hand: FolderSettings) -> FolderRole | None:
    for names, role in (
        (by_hand.junk, FolderRole.JUNK),
        (by_hand.archive, FolderRole.ARCHIVE),
        (by_hand.ignore, FolderRole.IGNORED),
        (by_hand.learn_spam, FolderRole.LEARN_SPAM),
        (by_hand.learn_ham, FolderRole.LEARN_HAM),
    ):
        if name in names or (name == "INBOX" and name in map(str.upper, names)):
            return role
    return None


def _role_by_name(leaf: str, above: FolderRole) -> FolderRole:
    common = _BY_NAME.get(_letters(leaf))
    # Some servers keep every folder under INBOX. Deeper down, "Spam" may be a mailing list.
    if common and above is FolderRole.INBOX:
        return common
    if common not in (None, FolderRole.ARCHIVE) or _SUSPECT.search(_DENIED.sub("", leaf.lower())):
        return FolderRole.IGNORED
    if above in (FolderRole.INBOX, FolderRole.OWN):
        return FolderRole.OWN
    return FolderRole.ARCHIVE if above is FolderRole.ARCHIVE else FolderRole.IGNORED
