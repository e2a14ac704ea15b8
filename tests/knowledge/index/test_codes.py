import pytest

from chalicelib.knowledge.index.words import query_terms, text_terms

PARTS = {
    "a.txt": "VX-2041-A",
    "b.txt": "The VX-2041-B, or VX 2041 for short, is a valve.",
    "s.txt": "Our range has pumps, hoses and seals of many kinds. " * 8 + "The VX-2041-S is a valve.",
    "plain.txt": "VX-2041 is a valve.",
    "joined.txt": "AX300S is a pump, of the lot 55-1020.",
    "joined-base.txt": "AX300 is a pump.",
}


@pytest.mark.parametrize("by_words_alone", [False, True])
@pytest.mark.parametrize(
    ("query", "first"),
    [
        ("VX-2041-S", "s.txt"),
        ("vx2041s", "s.txt"),
        ("Is the VX\u20112041\u2011S a valve?", "s.txt"),
        ("VX-2041-A", "a.txt"),
        ("VX2041", "plain.txt"),
        ("AX-300-S", "joined.txt"),
        ("AX300S", "joined.txt"),
        ("551020", "joined.txt"),
    ],
)
async def test_the_exact_code_is_first_with_or_without_hyphens(library, query, first, by_words_alone):
    await library.add(PARTS)
    library.model.broken = by_words_alone
    best, *others = (await library.search(query)).documents
    assert best.file_name == first
    assert all(other.score < best.score for other in others)


async def test_a_code_that_the_base_lacks_finds_its_relatives(library):
    await library.add(PARTS)
    library.model.broken = True
    assert sorted(await library.found("VX-2041-Z")) == ["a.txt", "b.txt", "plain.txt", "s.txt"]


@pytest.mark.parametrize(
    ("text", "right", "wrong"),
    [
        ("$40¹", "40", "401"),
        ("10²", "10", "102"),
        ("1½ cups", "1", "11"),
        ("101₂", "101", "1012"),
        ("²35", "35", "235"),
        ("refunds²", "refund", "refunds2"),
        ("Acme™", "acme", "acmetm"),
        ("5 km²", "km2", "2"),
        ("H₂O", "h2o", "2"),
    ],
)
def test_a_small_digit_or_a_sign_changes_no_number_or_word(text, right, wrong):
    assert query_terms(right) <= set(text_terms(text))
    assert query_terms(wrong).isdisjoint(text_terms(text))
