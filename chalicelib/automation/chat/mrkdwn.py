"""Markdown, which models write, as mrkdwn, which Slack shows. No text can become a mention."""

import html
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import takewhile

from markdown_it import MarkdownIt
from markdown_it.token import Token

FENCE = "```"
ZERO_WIDTH_SPACE = "\u200b"
MARKS = {"**": "*", "*": "_", "_": "_", "~~": "~"}
"""`__` is left as typed, because it is more often part of a name such as `__init__` than bold."""
LINKABLE = re.compile(r"https?://|mailto:", re.IGNORECASE)
"""Slack writes a mention like a link, so a target such as `!channel` or `@U1` must not become one."""
UNBREAKABLE = re.compile(rf"<[^<>]*>|&\w+;|{FENCE}")

# A line such as `[Note]: soon` would be taken for the definition of a link, and vanish.
_MARKDOWN = MarkdownIt("js-default").disable("reference")


def to_mrkdwn(markdown: str) -> str:
    return "\n\n".join(_blocks(iter(_MARKDOWN.parse(markdown)))) or _escaped(markdown)


def with_whole_fences(parts: Iterable[str]) -> Iterator[str]:
    """Closes a block of code where a message ends inside it, and opens it again in the next."""
    is_open = False
    for part in parts:
        opening = f"{FENCE}\n" if is_open else ""
        is_open = (opening + part).count(FENCE) % 2 == 1
        yield opening + part + (FENCE if is_open else "")


def _escaped(text: str) -> str:
    return html.escape(text, quote=False).replace(FENCE, ZERO_WIDTH_SPACE.join(FENCE))


def _blocks(tokens: Iterator[Token]) -> Iterator[str]:
    """Renders blocks up to the end of the one that holds them."""
    for token in tokens:
        match token.type:
            case "fence" | "code_block":
                yield _fenced(token.content)
            case "hr":
                yield "———"
            case "inline":
                yield _inline(token.children or [])
            case "heading_open":
                title, _ = next(tokens), next(tokens)
                if text := _inline(title.children or [], bold=True):
                    yield f"*{text}*"
            case "blockquote_open":
                yield "\n".join(f"> {line}" for line in "\n\n".join(_blocks(tokens)).split("\n"))
            case "bullet_list_open" | "ordered_list_open":
                yield "\n".join(_blocks(tokens))
            case "list_item_open":
                marker = token.info + token.markup if token.info else "•"
                first, *rest = list(_blocks(tokens)) or [""]
                below = (block if FENCE in block else "    " + block.replace("\n", "\n    ") for block in rest)
                yield "\n".join([f"{marker} {first}", *below])
            case "table_open":
                yield _table(takewhile(lambda inner: inner.type != "table_close", tokens))
            case "paragraph_open":
                yield from _blocks(tokens)
            case _:
                return


def _fenced(code: str) -> str:
    return "\n".join([FENCE, _escaped(code.removesuffix("\n")), FENCE])


def _table(tokens: Iterable[Token]) -> str:
    """Lines the columns up in a block of code, as mrkdwn has no tables."""
    rows: list[list[str]] = []
    for token in tokens:
        if token.type == "tr_open":
            rows.append([])
        elif token.type == "inline":
            rows[-1].append(_plain(token.children or []))
    widths = [min(max(map(len, column)), 40) for column in zip(*rows, strict=True)]
    return _fenced("\n".join(" | ".join(map(str.ljust, row, widths)).rstrip() for row in rows))


def _plain(tokens: Iterable[Token]) -> str:
    pieces, target = [], ""
    for token in tokens:
        if token.type == "link_open" and token.markup != "autolink":
            target = f" ({token.attrs['href']})"
        elif token.type == "link_close":
            pieces.append(target)
            target = ""
        elif token.type == "image":
            pieces.append(f"{token.content} ({token.attrs['src']})")
        elif token.type.endswith("break"):
            pieces.append(" ")
        else:
            pieces.append(token.markup if token.markup == "__" else token.content)
    return "".join(pieces)


def _inline(tokens: Sequence[Token], *, bold: bool = False) -> str:
    marks, pieces, rest = _marks(tokens, bold), [], enumerate(tokens)
    for at, token in rest:
        if token.type == "link_open":
            label = _plain(inner for _, inner in takewhile(lambda each: each[1].type != "link_close", rest))
            pieces.append(_escaped(label) if token.markup == "autolink" else _link(str(token.attrs["href"]), label))
        elif token.type == "image":
            pieces.append(_link(str(token.attrs["src"]), token.content))
        elif token.type == "code_inline":
            pieces.append(_escaped(token.content) if "`" in token.content else f"`{_escaped(token.content)}`")
        elif token.type.endswith("break"):
            pieces.append("\n")
        else:
            pieces.append(marks.get(at, _escaped(token.content)))
    return "".join(pieces)


def _link(url: str, label: str) -> str:
    if not LINKABLE.match(url):
        return _escaped(f"[{label}]({url})")
    return f"<{_escaped(url)}|{_escaped(label)}>" if label.strip() else f"<{_escaped(url)}>"


def _marks(tokens: Sequence[Token], bold: bool) -> dict[int, str]:
    """Returns what stands for each token that opens or closes an emphasis, by its place."""
    marks: dict[int, str] = {}
    opened: list[int] = []
    for at, token in enumerate(tokens):
        if token.tag not in ("strong", "em", "s"):
            continue
        if token.nesting > 0:
            opened.append(at)
            continue
        start = opened.pop()
        before = tokens[start - 1].content[-1:] if start else ""
        after = tokens[at + 1].content[:1] if at + 1 < len(tokens) else ""
        touching = [letter for letter in (before, after) if letter.isalnum()]
        if token.markup not in MARKS or any(map(str.isascii, touching)):  # `2*3*4` is a product
            marks[start] = marks[at] = token.markup
        else:
            mark = "" if bold and token.tag == "strong" else MARKS[token.markup]
            gap = ZERO_WIDTH_SPACE if touching else ""  # Slack formats whole words, and Chinese has no spaces
            marks[start], marks[at] = gap + mark, mark + gap
    return marks
