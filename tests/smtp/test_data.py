import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nbmilter.smtp import data
from nbmilter.smtp.data import DataReader, transmission

awkward = st.lists(st.sampled_from([b"\r", b"\n", b"\r\n", b".", b"x", b"\r\n."])).map(b"".join)


@pytest.fixture(autouse=True, scope="module", params=[1, 2, 5, 8192])
def search_window(request):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(data, "_SEARCHED_AFTER_A_DOT", request.param)
        yield


def read_by_the_line(wire):
    """RFC 5321, 4.5.2, the slow and obvious way."""
    lines = wire.split(b"\r\n")
    end = lines.index(b".")
    content = b"".join(line.removeprefix(b".") + b"\r\n" for line in lines[:end])
    return re.sub(rb"\r\n|\r|\n", b"\r\n", content), b"\r\n".join(lines[end + 1 :])


@given(awkward, st.integers(1, 9) | st.just(100))
def test_bulk_reading_equals_reading_by_the_line_however_the_bytes_arrive(content, step):
    wire = content + b"\r\n.\r\nQUIT\r\n"
    reader, position, rest = DataReader(10_000), 0, None
    while rest is None:
        rest = reader.feed(wire[position : position + step])
        position += step

    assert (reader.message(), rest + wire[position:]) == read_by_the_line(wire)


@given(st.lists(st.sampled_from([b".", b"..", b".x", b"", b"x."])), st.integers(0, 20))
def test_what_is_sent_reads_back_the_same(lines, cut):
    message = b"".join(line + b"\r\n" for line in lines)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(data, "_SLICE_BYTES", 3)
        wire = b"".join(transmission([message[:cut], memoryview(message)[cut:]]))

    assert read_by_the_line(wire) == (message, b"")


def test_an_oversized_message_is_read_to_its_end_but_not_kept():
    reader = DataReader(100)

    assert reader.feed(b"x" * 1000) is None
    assert reader.feed(b"\r\n.\r\nRSET") == b"RSET"
    assert reader.is_too_large
    assert reader.message() == b""
