import pytest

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
