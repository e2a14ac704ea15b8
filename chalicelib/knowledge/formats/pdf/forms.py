"""What was filled into a PDF's form. It is kept apart from the page's text, and is put back beside its label."""

import ctypes
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

from pypdfium2 import raw

from chalicelib.knowledge.formats.pdf.words import Box, Style, Word

TICKED = (raw.FPDF_FORMFIELD_CHECKBOX, raw.FPDF_FORMFIELD_RADIOBUTTON)
CHOSEN = (raw.FPDF_FORMFIELD_COMBOBOX, raw.FPDF_FORMFIELD_LISTBOX)
LABEL_DISTANCE = 150
"""The most points between a field and the words that name it."""


class Field(NamedTuple):
    name: str
    value: str
    box: Box
    is_tick: bool = False


def fill_in(words: list[Word], page: Any, form: Any) -> None:
    """Adds each field's value to a page's words. One with no label on its line comes last, after its own name."""
    printed = list(words)
    for field in _fields(page, form):
        box = field.box
        level = [word for word in printed if box.bottom - 4 < word.style.baseline < box.top - 2]
        after = [word for word in level if -2 < word.left - box.right < 20] if field.is_tick else []
        before = [word for word in level if word.left < box.left < word.right + LABEL_DISTANCE]
        if after:
            label = min(after, key=lambda word: word.left)
            words.insert(words.index(label), Word(field.value, box.left, label.left, label.style, label.before))
            label.before = " "
        elif before:
            label = max(before, key=lambda word: word.left)
            width = min(box.right - box.left, len(field.value) * label.style.size / 2)
            value = Word(field.value, box.left, box.left + width, label.style)
            words.insert(words.index(label) + 1, value)
            printed.append(value)
        else:
            text = f"{field.name}: {field.value}" if field.name else field.value
            words.append(Word(text, box.left, box.right, Style(1, box.bottom), "\n"))


def _fields(page: Any, form: Any) -> list[Field]:
    fields = []
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        annotation = raw.FPDFPage_GetAnnot(page, index)
        if not raw.FPDFAnnot_GetFlags(annotation) & raw.FPDF_ANNOT_FLAG_HIDDEN:
            fields.append(_field(annotation, form))
        raw.FPDFPage_CloseAnnot(annotation)
    return sorted((field for field in fields if field and field.value), key=lambda field: field.box.left)


def _field(annotation: Any, form: Any) -> Field | None:
    rectangle, subtype = raw.FS_RECTF(), raw.FPDFAnnot_GetSubtype(annotation)
    raw.FPDFAnnot_GetRect(annotation, rectangle)
    (left, right), (bottom, top) = sorted((rectangle.left, rectangle.right)), sorted((rectangle.bottom, rectangle.top))
    box = Box(left, bottom, right, top)
    if subtype == raw.FPDF_ANNOT_FREETEXT:  # typed onto a form that has no fields
        return Field("", _string(partial(raw.FPDFAnnot_GetStringValue, annotation, b"Contents")), box)
    if subtype != raw.FPDF_ANNOT_WIDGET or not form:
        return None
    name = _string(partial(raw.FPDFAnnot_GetFormFieldAlternateName, form, annotation))
    name = name or _string(partial(raw.FPDFAnnot_GetFormFieldName, form, annotation))
    kind = raw.FPDFAnnot_GetFormFieldType(form, annotation)
    if kind in TICKED:
        return Field(name, "[x]" if raw.FPDFAnnot_IsChecked(form, annotation) else "[ ]", box, is_tick=True)
    if raw.FPDFAnnot_GetFormFieldFlags(form, annotation) & raw.FPDF_FORMFLAG_TEXT_PASSWORD:
        return None
    chosen = ", ".join(_chosen(annotation, form)) if kind in CHOSEN else ""
    return Field(name, chosen or _string(partial(raw.FPDFAnnot_GetFormFieldValue, form, annotation)), box)


def _chosen(annotation: Any, form: Any) -> Iterator[str]:
    """Yields the labels of a list's chosen options. The field's own value may be only a code."""
    for index in range(raw.FPDFAnnot_GetOptionCount(form, annotation)):
        if raw.FPDFAnnot_IsOptionSelected(form, annotation, index):
            yield _string(partial(raw.FPDFAnnot_GetOptionLabel, form, annotation, index))


def _string(get: Callable[[Any, int], int]) -> str:
    size = get(None, 0)
    buffer = (ctypes.c_ushort * (size // 2))()
    get(buffer, size)
    return " ".join(bytes(buffer).decode("utf-16-le", "replace").rstrip("\0").split())
