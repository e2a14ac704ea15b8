import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from chalicelib.automation.hub.merging import Merge
from chalicelib.resources.agent_secrets import MASK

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


@pytest.mark.parametrize(
    ("old", "own", "new"),
    [
        ({"command": "a", "args": ["1"]}, {"command": "mine", "args": ["1"]}, {"command": "b", "args": ["2"]}),
        ({"command": "a"}, {"command": "mine"}, {"command": "a", "args": ["2"]}),
        ({"language": "a", "source": "1"}, {"language": "a", "source": "mine"}, {"language": "b", "source": "2"}),
    ],
)
def test_what_is_run_is_never_half_the_owners_and_half_the_packages(old, own, new):
    assert (merge := Merge())(old, own, new) == own
    assert any(merge.kept.values())


@pytest.mark.parametrize(("url", "key"), [("https://a.test", "hush"), ("https://b.test", MASK)])
def test_a_desk_gets_its_new_channels_and_a_secret_stays_with_its_url(url, key):
    def desk(url, key, *first):
        return {"channels": [*first, {"url": url, "headers": {"Key": key}}]}

    old, own, inbox = desk("https://a.test", MASK), desk("https://a.test", "hush"), {"type": "inbox"}
    assert Merge()(old, own, desk(url, MASK, inbox)) == desk(url, key, inbox)


def test_credentials_stay_with_an_address_that_the_owner_chose():
    old, new = {"url": "https://a.test"}, {"url": "https://b.test"}
    own = {"url": "https://mine.test", "authToken": "t"}
    assert Merge()(old, own, new) == own
