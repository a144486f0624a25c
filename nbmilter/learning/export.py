"""The ledger as a file: JSON lines, with a heading that names the version and counts the rest."""

from collections.abc import Iterator
from itertools import islice
from typing import Annotated, BinaryIO, Literal

import msgspec
from msgspec import Meta, Struct

from nbmilter.bayes.tokens import TOKENIZER_VERSION
from nbmilter.errors import InputError
from nbmilter.learning.content import lesson_content_from
from nbmilter.learning.trainer import LESSONS_A_TRANSACTION, Trainer
from nbmilter.learning.voting import deciding_vote, tally
from nbmilter.mail.extract import Extract, unpack
from nbmilter.records import Verdict, Vote
from nbmilter.store.ledger.checks import GuardCheck
from nbmilter.store.ledger.edit import LedgerEdit, Lesson, edit_ledger

FORMAT_VERSION = 1
# A file without a fingerprint is taken to come from the adaptive model with its default settings.
_ASSUMED_FINGERPRINT = "adaptive-{}-732454e6"


class _ExportHeader(Struct):
    format: Literal["nbmilter-ledger"]
    version: int
    lessons: int = 0
    # What the weights rest on; None if they do not cover every lesson.
    tokenizer: int | None = None
    fitted_spam: int = 0
    fitted_ham: int = 0
    fingerprint: str | None = None
    recent_ham_weight: Annotated[int, Meta(ge=0, le=1 << 20)] = 0


class _Line(Struct):
    identity: Annotated[str, Meta(pattern=r"^[0-9a-f]{32}\Z")]
    votes: Annotated[list[Vote], Meta(min_length=1)]
    extract: Extract | None
    verdict: Verdict | None = None
    weight: Annotated[int, Meta(ge=-(1 << 20), le=1 << 20)] = 0
    places: dict[str, Annotated[int, Meta(ge=1, le=1 << 48)]] = {}
    replaced: list[Vote] = []
    check: GuardCheck | None = None

    def __post_init__(self) -> None:
        if self.extract is None and deciding_vote(self.votes):
            raise ValueError("a lesson with a standing vote needs an extract")


def export_ledger(trainer: Trainer, file: BinaryIO) -> int:
    with trainer.ledger.snapshot():
        state = trainer.ledger.state()
        count = trainer.queries.count_voted_on()
        heading = _ExportHeader("nbmilter-ledger", FORMAT_VERSION, count)
        heading.fitted_spam, heading.fitted_ham = state.fitted_spam, state.fitted_ham
        heading.recent_ham_weight = state.recent_ham_weight
        if not state.unweighed:
            heading.tokenizer, heading.fingerprint = state.tokenizer, state.fingerprint
        file.write(msgspec.json.encode(heading) + b"\n")
        for lesson, kept in trainer.queries.everything():
            if lesson.votes:
                extract = unpack(kept.packed) if kept and lesson.label else None
                votes = list(lesson.votes.values())
                line = _Line(
                    lesson.identity.hex(),
                    votes,
                    extract,
                    lesson.verdict,
                    lesson.weight,
                    lesson.places,
                    check=lesson.check,
                )
                line.replaced = [it for vote in votes for it in lesson.replaced.get(vote.user, [])]
                file.write(msgspec.json.encode(line) + b"\n")
    return count


def import_ledger(trainer: Trainer, file: BinaryIO, name: str) -> int:
    """Merge a file into the ledger; of a user's two votes the newer stays.

    The whole file is checked first, so a bad one changes nothing. An empty ledger also takes the
    weights, if they were computed with the same settings, and so gives the very same scores.
    """
    heading = _read_heading(file, name)
    first_line = file.tell()
    count = sum(1 for _ in _read_lines(file, name))
    if count != heading.lessons:
        raise InputError(f"{name}: it has {count} lessons of {heading.lessons}; was it cut short?")
    file.seek(first_line)
    lines = enumerate(_read_lines(file, name), 1)
    fingerprint = heading.fingerprint or _ASSUMED_FINGERPRINT.format(heading.tokenizer)
    with trainer.ledger.refit_lock(wait=True):
        start = trainer.ledger.state()
        exact = start.position == 0 and fingerprint == trainer.model.fingerprint
        position = start.position
        while some := list(islice(lines, LESSONS_A_TRANSACTION)):
            with edit_ledger(trainer.ledger) as edit:
                exact = exact and edit.state.position == position
                if edit.state.position == 0:
                    edit.state.fingerprint = trainer.model.fingerprint
                known = edit.by_identity([bytes.fromhex(line.identity) for _, line in some])
                for number, line in some:
                    # The file's votes follow the ledger's own, in the order that they had.
                    line.places = {
                        vote.user: start.last_place + line.places.get(vote.user, number)
                        for vote in line.votes
                    }
                    _merge(edit, known, line, exact)
                position = edit.state.position
        with trainer.ledger.transaction():
            state = trainer.ledger.state(lock=True)
            if exact and state.position == position:
                state.unweighed, state.tokenizer = False, TOKENIZER_VERSION
                state.weighed_spam, state.weighed_ham = state.counts_in_model()
                state.fitted_spam, state.fitted_ham = heading.fitted_spam, heading.fitted_ham
                state.recent_ham_weight = heading.recent_ham_weight
                trainer.ledger.save_state(state)
    trainer.catch_up()
    return count


def _merge(edit: LedgerEdit, known: dict[bytes, Lesson], line: _Line, exact: bool) -> None:
    identity = bytes.fromhex(line.identity)
    if identity not in known:
        known[identity] = edit.create(identity)
    lesson = known[identity]
    for vote in line.votes:
        ours = lesson.votes.get(vote.user)
        # Undoing a vote does not change its time, so of two equal times the undone one wins.
        if ours is None or (ours.time, ours.undone) < (vote.time, vote.undone):
            edit.put_vote(lesson, vote, line.places[vote.user])
            if replaced := [it for it in line.replaced if it.user == vote.user]:
                lesson.replaced[vote.user] = replaced
            if ours and vote.undone:
                edit.state.ask_for_refit()
        lesson.taught_at = max(lesson.taught_at, vote.time)
    if line.extract and lesson.label is None:
        edit.keep_content(lesson, lesson_content_from(identity, line.extract))
    lesson.verdict = lesson.verdict or line.verdict
    label = tally(lesson)
    check = lesson.check
    if label is not lesson.label:
        edit.state.unweighed, check = True, None
    if exact and label:
        edit.save(lesson, label, line.weight, line.check)
    else:
        edit.save(lesson, label, lesson.weight, check)


def _read_heading(file: BinaryIO, name: str) -> _ExportHeader:
    try:
        heading = msgspec.json.decode(file.readline(4096), type=_ExportHeader)
    except (msgspec.DecodeError, UnicodeDecodeError):
        raise InputError(f"{name}: not a file written by `nbmilter export`") from None
    if heading.version > FORMAT_VERSION:
        raise InputError(
            f"{name}: it has format version {heading.version}, but this nbmilter reads only "
            f"version {FORMAT_VERSION}; upgrade nbmilter"
        )
    return heading


def _read_lines(file: BinaryIO, name: str) -> Iterator[_Line]:
    decoder = msgspec.json.Decoder(_Line)
    for number, line in enumerate(file, 2):
        if line.strip():
            try:
                yield decoder.decode(line)
            except (msgspec.DecodeError, UnicodeDecodeError) as error:
                raise InputError(f"{name}: line {number}: {error}") from None
