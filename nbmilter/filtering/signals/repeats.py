"""Near copies of mail that was reported or rescued, where the model would be wrong again."""

from collections.abc import Collection, Iterator
from functools import cache
from typing import NamedTuple

from nbmilter.bayes.adaptive import Adaptive
from nbmilter.bayes.model import Model
from nbmilter.filtering.signals.signal import (
    Adjustment,
    AdjustmentFor,
    Effect,
    Inspection,
    Recipient,
    Signal,
)
from nbmilter.filtering.signals.trust import is_near_the_line, is_proven_author
from nbmilter.memories.array_file import ArrayFile, Arrays
from nbmilter.memories.corrections import LABEL_CODES, SEVERAL, domain_key, key_of
from nbmilter.memories.near_copies import links_key
from nbmilter.memories.search import LIKELY, VERY_LIKELY, CopySearch, rows_with
from nbmilter.memories.senders import author_of
from nbmilter.people.names import names_of
from nbmilter.records import Label

_SPAM, _HAM = LABEL_CODES[Label.SPAM], LABEL_CODES[Label.HAM]
_OPPOSITE = {_SPAM: _HAM, _HAM: _SPAM}
_SAID = {_SPAM: ("reported", Effect.TAG), _HAM: ("rescued", Effect.CLEAR)}
_NEVER = 0.0


class Repeats:
    """Speaks for a recipient's own corrections, and else for the operator's or two people's."""

    def __init__(self, file: ArrayFile, model: Model, own_domains: Collection[str] | None) -> None:
        self._file = file
        self._tokenizer = model.tokenizer
        self._model_has_pairs = isinstance(model, Adaptive)
        self._own_domains = own_domains

    def examine(
        self, inspection: Inspection, *, only_reports: bool = False
    ) -> AdjustmentFor | None:
        memory, extract, assessment = (
            self._file.read()[1],
            inspection.extract,
            inspection.assessment,
        )
        if not len(memory["outlines"]):
            return None
        tokens = inspection.tokens if self._model_has_pairs else self._tokenizer.tokens(extract)
        search = CopySearch(memory, extract, tokens, inspection.table, self._tokenizer.vocabulary)
        by_site: dict[int, bool] = {}

        def adjustment(to: Recipient) -> Adjustment | None:
            # Only the label that the model did not give can change anything.
            is_flagged = assessment.ready and assessment.score >= to.tag_at
            label = _HAM if is_flagged and not only_reports else _SPAM
            if not search.candidates(label):
                return None
            names = names_of(to.mailbox, self._own_domains) if to.mailbox else ()
            opinions = _opinions_of(memory, names)
            said_at = _latest(search, opinions, label)
            if not said_at and assessment.ready and label not in by_site:
                by_site[label] = _site_says(memory, search, label)
            if not (said_at or by_site.get(label)):
                return None
            if _latest(search, opinions, _OPPOSITE[label]) > said_at:
                return None
            is_bounded = label == _HAM and not said_at and not is_near_the_line(inspection, to)
            if is_bounded and not _has_the_same_origin(memory, search, inspection):
                return None
            reason, effect = _SAID[label]
            who = "this recipient" if said_at else "the operator or several people"
            detail = f"it is a near copy of mail that {who} {reason}"
            return Adjustment(reason, effect, yields=not said_at, detail=detail)

        return adjustment


class UnlessReported:
    """Withholds a signal's credit from reported spam.

    Repeats is silent on spam that the model flags, which the credit could then let pass.
    """

    def __init__(self, repeats: Repeats, signal: Signal) -> None:
        self._repeats = repeats
        self._signal = signal

    def examine(self, inspection: Inspection) -> AdjustmentFor | None:
        if not (said_to := self._signal.examine(inspection)):
            return None
        reports = cache(lambda: self._repeats.examine(inspection, only_reports=True))

        def adjustment(to: Recipient) -> Adjustment | None:
            said = said_to(to)
            if not said or said.effect is Effect.TAG or inspection.assessment.score < to.tag_at:
                return said
            report = report_to(to) if (report_to := reports()) else None
            # A person's own choice stands against other people's reports.
            return report if report and (said.yields or not report.yields) else said

        return adjustment


def _has_the_same_origin(memory: Arrays, search: CopySearch, inspection: Inspection) -> bool:
    """Phishing is a near copy of good mail, from another sender or with other links."""
    outlines, votes = memory["outlines"], memory["site_votes"]
    author = author_of(inspection.extract.sender)
    rows = [
        row
        for row in search.candidates(_HAM)
        if outlines["domain"][row] == domain_key(author)
        and _HAM in (votes["label"][row], votes["operator_label"][row])
    ]
    links = {int(outlines["links"][row]) for row in search.near_copies(rows, _HAM)}
    return bool(links) and (
        links_key(inspection.extract) in links or is_proven_author(author, inspection)
    )


class _SiteVotes(NamedTuple):
    """A row of SITE_VOTES."""

    operator_label: int
    operator_time: float
    label: int
    time: float
    person: int
    is_contested: bool


def _opinions_of(memory: Arrays, names: Collection[str]) -> list[tuple[int, int, float]]:
    keys, opinions = memory["opinion_keys"].data, memory["opinions"]
    return [it for name in names for it in opinions[rows_with(keys, key_of(name))].tolist()]


def _latest(search: CopySearch, opinions: list[tuple[int, int, float]], label: int) -> float:
    """Return when a person last gave this label to a near copy."""
    times = {
        row: time
        for row, said, time in opinions
        if said == label and search.candidates(label)[row] >= LIKELY
    }
    return max((times[row] for row in search.near_copies(times, label)), default=_NEVER)


def _site_says(memory: Arrays, search: CopySearch, label: int) -> bool:
    """The operator's latest word stands, until two people say otherwise with nobody against."""

    def votes_for(label: int) -> dict[int, _SiteVotes]:
        rows = [
            row for row, likelihood in search.candidates(label).items() if likelihood >= VERY_LIKELY
        ]
        return dict(
            zip(rows, map(_SiteVotes._make, memory["site_votes"][rows].tolist()), strict=True)
        )

    def ruled_at(label: int) -> float:
        rows = [row for row, it in votes[label].items() if it.operator_label == label]
        return max(
            (votes[label][row].operator_time for row in search.near_copies(rows, label)),
            default=_NEVER,
        )

    def corrections(label: int, since: float) -> Iterator[_SiteVotes]:
        rows = [row for row, it in votes[label].items() if it.label == label and it.time > since]
        return (votes[label][row] for row in search.near_copies(rows, label))

    def people_agree(label: int, since: float) -> bool:
        said = list(corrections(label, since))
        is_unopposed = not any(it.is_contested for it in said)
        return _are_several(said) and is_unopposed and not any(corrections(_OPPOSITE[label], since))

    other = _OPPOSITE[label]
    votes = {label: votes_for(label)}
    said = [it for it in votes[label].values() if it.label == label]
    ruled = ruled_at(label)
    if not (ruled or (_are_several(said) and _are_several(list(corrections(label, _NEVER))))):
        return False
    votes[other] = votes_for(other)
    overruled = ruled_at(other)
    if ruled > overruled:
        return not people_agree(other, since=ruled)
    return people_agree(label, since=overruled)


def _are_several(said: list[_SiteVotes]) -> bool:
    people = {it.person for it in said}
    return len(people) > 1 or SEVERAL in people
