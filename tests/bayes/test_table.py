import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nbmilter.bayes.table import FULL_WEIGHT, SLOTS, Table
from nbmilter.records import Label

# Few slots, at both ends and in several groups, so that lessons collide.
TOKENS = st.lists(st.sampled_from([0, 1, 2, 3, SLOTS - 1, SLOTS, 3 * SLOTS + 2]), max_size=8)
LESSONS = st.lists(st.tuples(TOKENS, st.sampled_from(Label), st.integers(1, 10**6)), max_size=6)


def tokens(*numbers):
    return np.array(numbers, np.uint32)


def filled(lessons):
    buffer = bytearray(Table.SIZE)
    table = Table(memoryview(buffer))
    for numbers, label, weight in lessons:
        table.add(tokens(*numbers), label, weight)
    return buffer, table


@settings(max_examples=12)
@given(kept=LESSONS, taken_back=LESSONS)
def test_the_bytes_depend_only_on_the_sum_of_the_lessons(kept, taken_back):
    undoing = [(numbers, label, -weight) for numbers, label, weight in taken_back]
    roundabout, table = filled(taken_back + kept + undoing)
    direct, _ = filled(kept[::-1])

    is_same = roundabout == direct  # Comparing inside the assert would print 40 MB.
    assert is_same
    assert table.is_intact()


@pytest.mark.parametrize("offset", [0, 9, 3000, 4096, 9_000_000, Table.SIZE - 1])
def test_one_changed_byte_is_noticed(offset):
    buffer, table = filled([([1, 2], Label.SPAM, 700)])

    buffer[offset] ^= 4

    assert not table.is_intact()


def test_a_token_leans_towards_the_class_that_has_more_of_it():
    _, table = filled([([1, 2], Label.SPAM, FULL_WEIGHT), ([2, 3], Label.HAM, FULL_WEIGHT)])

    spammy, shared, hammy, unseen = table.leans(tokens(1, 2, 3, 4))

    assert spammy == -hammy > 0
    assert shared == unseen == 0


def test_the_largest_counts_do_not_wrap_the_lean():
    _, table = filled([([1], Label.SPAM, 100_000 * FULL_WEIGHT), ([2], Label.SPAM, FULL_WEIGHT)])

    large, small = table.leans(tokens(1, 2))

    assert large > small > 0


def test_a_read_only_buffer_can_be_read():
    buffer, _ = filled([([5, 5, 6], Label.HAM, 1)])

    table = Table(memoryview(buffer).toreadonly())

    assert table.counts(tokens(5, 6, 7), Label.HAM).tolist() == [2, 1, 0]
    assert (table.vocabulary(), table.occurrences(Label.HAM), table.weight(Label.HAM)) == (2, 3, 1)
