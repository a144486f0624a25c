"""A person's own choices: mail from a sender whom they have junked or rescued."""

from collections.abc import Collection

from msgspec.structs import replace

from nbmilter.filtering.signals.signal import (
    Adjustment,
    AdjustmentFor,
    Effect,
    Inspection,
    Recipient,
)
from nbmilter.filtering.signals.trust import UNPROVEN_CREDIT, is_proven_author
from nbmilter.memories.array_file import ArrayFile
from nbmilter.memories.corrections import LABEL_CODES, choice_key, domain_key, key_of
from nbmilter.memories.search import rows_with
from nbmilter.memories.senders import author_of, is_signed, sender_of
from nbmilter.people.names import names_of
from nbmilter.records import Label

_JUNKED = Adjustment("personal", Effect.TAG)
_RESCUED = Adjustment("personal", Effect.CLEAR)
_RESCUED_UNPROVEN = Adjustment("personal", Effect.MOVE, -UNPROVEN_CREDIT)


class PersonalChoices:
    """Follows a recipient's latest act on the closest name that a message's sender has."""

    def __init__(self, file: ArrayFile, own_domains: Collection[str] | None) -> None:
        self._file = file
        self._own_domains = own_domains

    def examine(self, inspection: Inspection) -> AdjustmentFor | None:
        memory, extract = self._file.read()[1], inspection.extract
        if not (inspection.envelope.recipients and len(memory["choices"])):
            return None
        address = author_of(extract.sender)
        domains = memory["chosen_domains"]
        if not len(domains[rows_with(domains.data, domain_key(address))]):
            return None
        sender_names = list(map(key_of, sender_of(extract, address).covering_names))
        keys, choices = memory["choice_keys"].data, memory["choices"]

        def label_of(if_signed: int, if_unsigned: int) -> int:
            trusted_ids = inspection.trusted_authserv_ids
            is_same = if_signed == if_unsigned
            return if_signed if is_same or is_signed(extract, address, trusted_ids) else if_unsigned

        def adjustment(to: Recipient) -> Adjustment | None:
            people = list(map(key_of, names_of(to.mailbox, self._own_domains)))
            for name in sender_names:
                found = (rows_with(keys, choice_key(person, name)) for person in people)
                rows = [choices[at.start].tolist() for at in found if at.stop > at.start]
                said = [(time, label) for *labels, time in rows if (label := label_of(*labels))]
                if said and max(said)[1] == LABEL_CODES[Label.SPAM]:
                    return replace(_JUNKED, detail=f"this recipient junked mail from {address}")
                if said:
                    rescued = f"this recipient rescued mail from {address}"
                    if is_proven_author(address, inspection):
                        return replace(_RESCUED, detail=rescued)
                    return replace(_RESCUED_UNPROVEN, detail=f"{rescued}, but From is not proven")
            return None

        return adjustment
