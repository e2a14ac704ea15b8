from hypothesis import given, settings
from hypothesis import strategies as st

from chalicelib.knowledge.index.passages import LONGEST, split

PIECES = st.sampled_from(["word ", "End. ", "\n\n", "\n", " " * 700, "x" * 900, "字" * 500, "句。", "some more " * 40])


@settings(derandomize=True, deadline=None, database=None, max_examples=60)
@given(st.lists(st.lists(PIECES, max_size=15).map("".join), min_size=1, max_size=3))
def test_passages_quote_their_page_exactly_miss_nothing_and_resume_anywhere(pages):
    text, offsets = "".join(pages), [len("".join(pages[:number])) for number in range(len(pages))]
    spans, covered = list(split(text, offsets)), set()
    for number, span in enumerate(spans):
        assert 0 < len(span.text) <= LONGEST
        assert pages[span.page - 1][span.offset - offsets[span.page - 1] :].startswith(span.text)
        assert list(split(text, offsets, span.offset)) == spans[number:]
        covered.update(range(span.offset, span.offset + len(span.text)))
    assert all(character.isspace() or place in covered for place, character in enumerate(text))


def test_passages_are_whole_sentences_and_overlap():
    first, second, *_ = split(" ".join(f"This is sentence {number}." for number in range(200)))
    assert first.text.endswith(".") and second.text.startswith("This")
    assert second.offset < len(first.text)
