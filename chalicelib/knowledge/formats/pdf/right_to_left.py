"""Puts Arabic and Hebrew into reading order. PDFium's order depends on what made the file, but places do not."""

import re
import unicodedata
from itertools import groupby, pairwise

from chalicelib.knowledge.formats.pdf.words import TOUCHING, Word, find_superscripts, lines_of, words_of

RIGHT_TO_LEFT = re.compile("[\u05d0-\u05f2\u0620-\u064a\u066e-\u06d3\u06fa-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")
ALEFS, LAM = "\u0627\u0623\u0625\u0622", "\u0644"
BRACKETS = ("()", "[]", "{}")
_TOKEN = re.compile(r"R+|%?L+(?:[.%]+L+)*%?|[^ ]")
"""A word in a line written as `_kind`s: right-to-left letters, or Latin letters and digits with their signs."""


def ordered_words(glyphs: list[Word]) -> list[Word]:
    words = [word for line in lines_of(_letters(glyphs)) for word in _words(line)]
    find_superscripts(words)
    return [word for line in lines_of(words) for word in _in_reading_order(line)]


def _letters(glyphs: list[Word]) -> list[Word]:
    """Joins each ligature's letters, which PDFium reverses, and puts each vowel sign on the letter that it marks.

    A font that maps ligatures to presentation forms is not reversed, which shows in the order of its lam and alef.
    """
    clusters = [list(same) for _, same in groupby(glyphs, key=lambda glyph: (glyph.left, glyph.right, glyph.style))]
    spellings = {"".join(glyph.text for glyph in cluster) for cluster in clusters}
    is_spared = any(LAM + alef in spellings for alef in ALEFS) and not any(alef + LAM in spellings for alef in ALEFS)
    letters: list[Word] = []
    marks: list[tuple[int, Word]] = []
    follows_mark = False
    for cluster in clusters:
        glyph, text = cluster[0], "".join(glyph.text for glyph in cluster)
        glyph.text = text[::-1] if RIGHT_TO_LEFT.search(text) and not is_spared else text
        if all(map(unicodedata.combining, text)):
            marks.append((len(letters), glyph))
            follows_mark = True
        else:
            if follows_mark:  # PDFium invents spaces and line ends around a mark
                glyph.before = "" if letters and glyph.is_level_with(letters[-1]) else "\n"
            letters.append(glyph)
            follows_mark = False
    for at, mark in marks if letters else ():
        middle = (mark.left + mark.right) / 2
        nearby = letters[max(at - 8, 0) : at + 8]
        level = [letter for letter in nearby if abs(letter.style.baseline - mark.style.baseline) < letter.style.size]
        min(level or nearby, key=lambda letter: max(letter.left - middle, middle - letter.right)).text += mark.text
    return letters


def _kind(letter: Word) -> str:
    if RIGHT_TO_LEFT.match(letter.text):
        return "R"
    first = letter.text[0]
    return "L" if first.isalnum() else "%" if first in "%$€£₪+#" else "." if first in ".,:/-_@'٫٬" else "?"


def _words(line: list[Word]) -> list[Word]:
    if not any(_kind(letter) == "R" for letter in line):
        return words_of(line)
    spaced = {frozenset(pair) for pair in pairwise(line) if pair[1].before}
    letters = sorted(line, key=lambda letter: letter.left + letter.right)
    places, kinds = letters[:1], _kind(letters[0])
    for last, letter in pairwise(letters):
        gap = last.gap_to(letter) / last.style.size
        if gap >= TOUCHING or (gap > 0 and frozenset((last, letter)) in spaced):
            places, kinds = [*places, letter], kinds + " "
        places, kinds = [*places, letter], kinds + _kind(letter)
    words: list[Word] = []
    for token in _TOKEN.finditer(kinds):
        held = places[token.start() : token.end()]
        text = "".join(letter.text for letter in (reversed(held) if token[0][0] == "R" else held))
        words.append(Word(text, held[0].left, held[-1].right, held[0].style, " " if words else line[0].before))
    return words


def _in_reading_order(line: list[Word]) -> list[Word]:
    """Orders a line of mixed directions. Its own direction is that of most of its letters."""
    text = "".join(word.text for word in line)
    if not (backwards := len(RIGHT_TO_LEFT.findall(text))):
        return line
    is_right_to_left, start = 2 * backwards >= sum(map(str.isalpha, text)), line[0].before
    runs: list[list[Word]] = []
    against = None  # where the open run of the other direction is
    for word in sorted(line, key=lambda word: word.left + word.right, reverse=is_right_to_left):
        runs.append([word])
        if not any(map(str.isalpha, word.text)):
            continue
        if bool(RIGHT_TO_LEFT.search(word.text)) == is_right_to_left:
            against = None
            continue
        if against is None:
            has_figure = is_right_to_left and len(runs) > 1 and runs[-2][0].text[0].isdigit()  # as in "Windows 11"
            against = len(runs) - 1 - (has_figure and word.gap_to(runs[-2][0]) < word.style.size / 2)
        runs[against:] = [[inner for run in reversed(runs[against:]) for inner in run]]
    for run in runs:
        for first, second in pairwise(run):
            second.before = _space([first], [second])
    for previous, run in pairwise(runs):
        run[0].before = _space(previous, run)
    words = [word for run in runs for word in run]
    words[0].before = start
    _face_brackets(words)
    return words


def _space(first: list[Word], second: list[Word]) -> str:
    if (first[-1].text[-1] + second[0].text[0]).isalpha():
        return " "
    gap = min(one.gap_to(other) for one in first for other in second)
    return " " if gap >= TOUCHING * first[0].style.size else ""


def _face_brackets(words: list[Word]) -> None:
    """Some programs store a bracket mirrored and some do not, so it is turned to face the word that it touches."""
    for word, following in zip(words, [*words[1:], None], strict=True):
        opens = following is not None and not following.before and following.text[0].isalnum()
        for pair in BRACKETS:
            if word.text in tuple(pair) and opens == bool(word.before):
                word.text = pair[not opens]
