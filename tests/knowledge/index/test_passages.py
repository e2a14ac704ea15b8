import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from chalicelib.knowledge.index.passages import LONGEST, Outline

HEADER = "| Name | Price |\n| --- | --- |\n"
PROSE = ["word ", "End. ", "\n\n", "\n", " " * 700, "x" * 900, "字" * 500, "句。", "some more " * 40]
PIECES = st.sampled_from([*PROSE, "\n# One\n", "\n## Two\n", f"\n{HEADER}", "| a. b | c |\n" * 60, "|", "\n```\n"])


def split(text, page_offsets=(), start=0):
    return list(Outline(text, page_offsets).passages(start))


@settings(derandomize=True, deadline=None, database=None, max_examples=150)
@given(st.lists(st.lists(PIECES, max_size=15).map("".join), min_size=1, max_size=3))
def test_passages_quote_their_page_exactly_miss_nothing_and_resume_anywhere(pages):
    text, offsets = "".join(pages), [len("".join(pages[:number])) for number in range(len(pages))]
    spans, covered = split(text, offsets), set()
    for number, span in enumerate(spans):
        assert 0 < len(span.text) <= LONGEST
        assert pages[span.page - 1][span.offset - offsets[span.page - 1] :].startswith(span.text)
        assert split(text, offsets, span.offset) == spans[number:]
        covered.update(range(span.offset, span.offset + len(span.text)))
    assert all(character.isspace() or place in covered for place, character in enumerate(text))


def test_passages_are_whole_sentences_and_overlap():
    first, second, *_ = split(" ".join(f"This is sentence {number}." for number in range(200)))
    assert first.text.endswith(".") and second.text.startswith("This")
    assert second.offset < len(first.text)


def test_a_passage_is_one_section_and_carries_the_headings_above_it():
    text = "# Shop\n\n## Returns\n\nFive days.\n\n### Abroad\n\nTen days.\n\n## Delivery\n\nMondays."
    assert [(span.context, span.text) for span in split(text)] == [
        ("", "# Shop\n\n## Returns\n\nFive days."),
        ("# Shop\n\n## Returns\n\n", "### Abroad\n\nTen days."),
        ("# Shop\n\n", "## Delivery\n\nMondays."),
    ]


def test_a_section_that_goes_on_over_a_page_keeps_its_heading():
    first = "# Returns\n\nFive days.\n\n"
    assert split(first + "Or ten.", [0, len(first)])[1] == ("Or ten.", len(first), 2, "# Returns\n\n")


def test_a_comment_in_code_is_no_heading():
    text = "# Setup\n\n```sh\n# install it\nmake\n```\n\nDone."
    assert [span.text for span in split(f"{text}\n\n# Use\n\nRun it.")] == [text, "# Use\n\nRun it."]


def test_a_long_table_is_cut_between_rows_and_each_part_has_its_header():
    rows = [f"| Item {number}. It is good. | {number} |" for number in range(200)]
    first, *later = split("## Prices\n\n" + HEADER + "\n".join(rows))
    assert {span.context for span in later} == {f"## Prices\n\n{HEADER}"}
    assert [line for span in (first, *later) for line in span.text.splitlines()][4:] == rows


def test_the_text_after_a_table_has_no_header():
    *_, last = split(HEADER + "| a | 1 |\n" * 150 + "\n" + "Some words. " * 150)
    assert (last.context, last.text[:4]) == ("", "Some")


@pytest.mark.parametrize(("name", "passages"), [("backup.sh", 1), ("Dockerfile", 1), ("notes.md", 2), ("notes.txt", 2)])
async def test_a_comment_in_source_code_is_no_heading(library, name, passages):
    await library.add({name: "# Stop it\nstop otter\n\n# Copy it\ncopy otter\n"})
    [hit] = (await library.search("otter")).documents
    assert len(hit.passages) == passages
