import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.fuzz.properties import FRAGMENTS, PROPERTIES

awkward = st.lists(st.sampled_from(FRAGMENTS) | st.binary(max_size=4), max_size=40).map(b"".join)


@pytest.mark.parametrize("holds", PROPERTIES)
@settings(max_examples=300)
@given(data=awkward)
def test_the_property_holds(holds, data):
    holds(data)
