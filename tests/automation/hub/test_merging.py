import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from chalicelib.automation.hub.merging import Merge

KEYS = st.sampled_from("abc")
VALUES = st.recursive(st.integers(0, 2) | st.none(), lambda inner: st.dictionaries(KEYS, inner), max_leaves=6)


def flows(*items):
    return [{"id": item[0], "text": item[1:]} for item in items]


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(VALUES, VALUES)
def test_a_change_on_one_side_alone_is_taken_whole(old, changed):
    assert (Merge()(old, changed, old), Merge()(old, old, changed)) == (changed, changed)


@pytest.mark.parametrize(
    ("own", "new", "merged"),
    [
        (flows("a1", "b"), flows("a", "b2"), flows("a1", "b2")),
        (flows("a", "b", "c"), flows("d", "a", "b"), flows("d", "a", "b", "c")),
        (flows("b"), flows("a2", "b2"), flows("b2")),
        (flows("a1", "b"), [], flows("a1")),
        (flows("b", "a"), flows("a2", "b", "c"), flows("b", "a2", "c")),
    ],
)
def test_lists_of_things_with_ids_merge_by_id(own, new, merged):
    assert Merge()(flows("a", "b"), own, new) == merged


def test_credentials_stay_with_an_address_that_the_owner_chose():
    old, new = {"url": "https://a.test"}, {"url": "https://b.test"}
    own = {"url": "https://mine.test", "authToken": "t"}
    assert Merge()(old, own, new) == own
