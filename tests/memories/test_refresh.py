import io
import time

from msgspec.structs import replace

from nbmilter.config.values import DAY
from nbmilter.learning.export import export_ledger, import_ledger
from nbmilter.learning.trainer import Trainer
from nbmilter.memories.corrections import REPEAT_DAYS
from nbmilter.store.ledger.queries import VoteFilter
from nbmilter.store.sql.opening import open_database
from tests.memories.people import ALICE, BOB, People
from tests.memories.test_choices import letter
from tests.memories.test_repeats import copy


def verdicts(people):
    return people.get(ALICE, copy(1)), people.get(ALICE, letter(1))


def correct(people):
    for raw in (copy(0), letter(0)):
        people.junk(ALICE, raw)
        verdicts(people)


def snapshot(people):
    verdicts(people)
    (file,) = people.settings.state_dir.glob("memory-*-????????")
    return file


def test_a_repeat_is_remembered_for_a_month_and_a_choice_for_longer(people):
    correct(people)

    people.now = time.time() + (REPEAT_DAYS - 1) * DAY
    assert verdicts(people) == ("spam reported", "spam personal")
    people.now += 2 * DAY
    assert verdicts(people) == ("ham", "spam personal")


def test_undo_leaves_no_trace(people):
    people.junk(BOB, letter(2))
    before = snapshot(people).read_bytes()
    correct(people)

    people.trainer.undo(VoteFilter(user=ALICE))

    assert verdicts(people) == ("ham", "ham")
    assert snapshot(people).read_bytes()[1024:] == before[1024:]


def test_a_snapshot_that_grew_equals_a_new_hosts_and_a_damaged_one_is_replaced(people):
    correct(people)
    grown = snapshot(people).read_bytes()

    snapshot(people).write_bytes(grown[:1100])

    assert snapshot(people).read_bytes() == grown


def test_an_export_carries_the_memories(people, tmp_path):
    correct(people)
    settings = replace(people.settings, state_dir=tmp_path / "other", database=None)
    database = open_database(settings)
    other = People(settings, database, Trainer(settings, database))

    export_ledger(people.trainer, file := io.BytesIO())
    file.seek(0)
    import_ledger(other.trainer, file, "export")

    assert verdicts(other) == ("spam reported", "spam personal")
