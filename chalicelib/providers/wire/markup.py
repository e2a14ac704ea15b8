"""An open model's content, split as it streams into reasoning, answer and tool calls, where its server has not."""

import re
from typing import Literal

from chalicelib.providers.messages import ModelRequest
from chalicelib.providers.wire.draft import Draft
from chalicelib.providers.wire.written_calls import BARE_CALLS, CALL_MARKS, FENCED_CALLS, WrittenCall, read_calls

# Each mark that opens reasoning, and those that close it.
_REASONING = {
    "<think>": ("</think>",),
    "<thought>": ("</thought>",),  # EXAONE
    "<seed:think>": ("</seed:think>",),
    "[THINK]": ("[/THINK]",),  # Mistral
    "◁think▷": ("◁/think▷",),  # Kimi
    "<|START_THINKING|>": ("<|END_THINKING|>",),  # Cohere
    "<|channel>thought": ("<channel|>",),  # Gemma
    "<|channel|>analysis<|message|>": ("<|end|>", "<|start|>assistant"),  # gpt-oss
}
_LONE_CLOSERS = ("</think>", "</seed:think>")
"""Some chat templates write the opening mark into the prompt, so that the reply has only one of these."""
_FRAMING = (
    *_LONE_CLOSERS,
    *("<|start|>assistant", "<|channel|>final<|message|>", "<|channel|>commentary<|message|>"),  # gpt-oss
    *("<|START_RESPONSE|>", "<|START_TEXT|>"),  # Cohere
)
_AT_START = (*_REASONING, *_FRAMING)
# A server that drops special tokens leaves only the names of gpt-oss's channels: analysisNotes.assistantfinalAnswer
_BARE_OPENER = "analysis"
_BARE_CLOSERS = ("assistantfinal", "assistantcommentary")
_MESSAGE_ENDS = ("<|end|>", "<|return|>", "<|END_RESPONSE|>", "<|END_TEXT|>")
"""In a reply that has gpt-oss's or Cohere's channels, another channel may follow these."""
_MARK_START = re.compile("[<\\[◁]")
_BARE_MARK_START = re.compile("a")
_LONGEST = max(map(len, (*_AT_START, *CALL_MARKS))) + 1
_QUOTES = {"`": "`", '"': '"', "'": "'", "“": "”", "(": ")", "*": "*"}
_LONGEST_INDENT = 100

Place = Literal["start", "thinking", "presumed", "text", "calls"]
"""Where the next piece falls. `presumed` is thinking with no opening mark, which is text if none closes it."""


class Markup:
    """Writes content to a draft, and holds back only what may be the start of a mark.

    An opening mark counts only at the start of a reply. Any other counts unless the words round it quote it.
    """

    def __init__(self, draft: Draft, request: ModelRequest, *, starts_thinking: bool, fences_calls: bool) -> None:
        self._draft, self._request, self._starts_thinking = draft, request, starts_thinking
        self._may_presume = True
        self.place: Place = "start"
        self.started_thinking: bool | None = None
        """Whether the reply began inside reasoning that no mark opened, if it has shown either."""
        self._call_marks = CALL_MARKS if request.tools else ()
        in_python = (f"[{tool.name}("[:_LONGEST] for tool in request.tools)
        self._bare_calls = (*BARE_CALLS, *in_python, *(FENCED_CALLS if fences_calls else ()))
        self._marks: tuple[str, ...] = ()
        self._held = self._previous = ""
        self._has_thought = self._has_channels = False
        self._calls_written: list[str] = []
        self._pieces_checked = self._backticks = 0

    def write(self, text: str, *, is_last: bool = False) -> None:
        if self.place == "text" and not self._held and not _MARK_START.search(text):
            self._previous = text
            self._draft.write("text", "text", text)
            return
        text, self._held = self._held + text, ""
        while text:
            text = self._start(text, is_last) if self.place == "start" else self._advance(text, is_last)

    def finish(self) -> None:
        """Comes once the draft has its `stop`."""
        draft = self._draft
        self.write("", is_last=True)
        if self.place == "presumed" and draft.stop == "end" and not self._has_calls() and not self._read_calls(""):
            thought = self._take_back("reasoning")
            self._enter("start")
            self._may_presume = False
            self.write(thought, is_last=True)
        if self.place == "text" and draft.stop == "end" and not (self._has_thought or self._has_calls()):
            is_json = draft.text_of("text").lstrip().startswith("{")  # a grammar leaves a model no room to think
            self.started_thinking = None if is_json else False
        written, self._calls_written = "".join(self._calls_written), []
        draft.charge(-len(written))
        calls = self._read_calls(written) if draft.stop == "end" and self._call_marks else []
        if written and not calls:
            draft.write("text", "text", written)
        if not self._has_calls():  # a server may send a call both ways
            for number, call in enumerate(calls):
                draft.write(("written", number), "call", call.arguments)
                draft.blocks["written", number].name = call.name

    def _has_calls(self) -> bool:
        return any(block.kind == "call" for block in self._draft.blocks.values())

    def _read_calls(self, written: str) -> list[WrittenCall]:
        has_prose = bool(self._draft.text_of("text").strip())
        if written:
            return read_calls(written, self._request, after_prose=has_prose)
        # Qwen3.5 sometimes calls a tool without closing its reasoning, and the reply would be empty.
        if self._call_marks and all(block.kind == "thinking" for block in self._draft.blocks.values()):
            thought = self._draft.text_of("thinking") + self._draft.text_of("reasoning")
            if (at := thought.find("\n<tool_call>")) >= 0:
                return read_calls(thought[at + 1 :], self._request, after_prose=True)
        return []

    def _start(self, text: str, is_last: bool) -> str:
        """Decides what the reply, or the part of it after the reasoning, begins with. Gives what is left to read."""
        rest, is_parsed = text.lstrip(), "thinking" in self._draft.blocks
        if mark := next((mark for mark in _AT_START if rest.startswith(mark)), None):
            self._draft.charge(len(mark))
            self._has_thought = True
            self._has_channels |= mark.startswith(("<|channel|>", "<|START_"))
            if mark in _REASONING:
                self._enter("thinking", _REASONING[mark])
            return rest.removeprefix(mark)
        packed = "".join(rest[:_LONGEST].split())
        may_be_call = bool(self._call_marks) and not self._request.output_schema
        self._has_thought |= is_parsed
        may_presume = self._may_presume and not self._has_thought
        is_undecided = (
            any(mark.startswith(rest) for mark in _AT_START)
            or (may_be_call and any(start.startswith(packed) for start in self._bare_calls))
            or (may_presume and _BARE_OPENER.startswith(text))
        )
        if is_undecided and not is_last and len(text) < _LONGEST_INDENT:
            self._held = text
            return ""
        if may_be_call and packed.startswith(self._bare_calls):
            self._enter("calls")
        elif self._has_thought or rest.startswith("{"):
            self._enter("text", (*self._call_marks, *(_MESSAGE_ENDS if self._has_channels else ())))
        elif may_presume and re.match(f"{_BARE_OPENER}[A-Z]", text):
            self._enter("presumed", _BARE_CLOSERS)
        elif may_presume and self._starts_thinking:
            self._enter("presumed", _LONE_CLOSERS)
        else:
            self._enter("text", (*self._call_marks, *_LONE_CLOSERS))
        return rest if self._has_thought else text

    def _advance(self, text: str, is_last: bool) -> str:
        """Writes up to the first mark that counts, and gives what is left to read."""
        written = 0
        mark_start = _BARE_MARK_START if self._marks == _BARE_CLOSERS else _MARK_START
        for found in mark_start.finditer(text) if self._marks else ():
            at = found.start()
            ahead = text[at : at + _LONGEST]
            if not is_last and any(mark.startswith(ahead) for mark in self._marks):  # or its next character is to come
                self._held = ahead
                self._emit(text[written:at])
                return ""
            if ahead.startswith(self._marks):
                mark = next(mark for mark in self._marks if ahead.startswith(mark))
                self._emit(text[written:at])
                written = at
                if not self._is_quoted(mark, ahead[len(mark) : len(mark) + 1]):
                    return self._pass(mark, text[at:])
        self._emit(text[written:])
        return ""

    def _pass(self, mark: str, text: str) -> str:
        if mark in CALL_MARKS:
            self._enter("calls")
            return text
        if mark in _LONE_CLOSERS and self.place != "thinking":
            self.started_thinking = True
            if self.place == "text":
                self._draft.write("reasoning", "thinking", self._take_back("text"))
        self._has_thought = True
        self._enter("start")
        return text.removeprefix(mark)

    def _is_quoted(self, mark: str, after: str) -> bool:
        before = self._previous[-1:]
        if _QUOTES.get(before) == after:
            return True
        if self.place == "thinking" or mark in (*_BARE_CLOSERS, *_MESSAGE_ENDS):
            return False
        if mark in CALL_MARKS:
            return before == " " or self._is_in_code()
        if before == " " and after != "\n":
            return True
        if self.place == "text" and not self._is_in_code() and mark.replace("/", "") in self._draft.text_of("text"):
            self._marks = self._call_marks  # the answer is about these marks
            return True
        return self.place == "text" and self._is_in_code()

    def _is_in_code(self) -> bool:
        """Markdown's code, inline or fenced, opens with an odd number of backticks."""
        pieces = block.pieces if (block := self._draft.blocks.get("text")) else []
        self._backticks += sum(piece.count("`") for piece in pieces[self._pieces_checked :])
        self._pieces_checked = len(pieces)
        return self._backticks % 2 == 1

    def _emit(self, text: str) -> None:
        if not text:
            return
        self._previous = text
        if self.place == "text":
            self._draft.write("text", "text", text)
        elif self.place == "calls":
            self._draft.charge(len(text))
            self._calls_written.append(text)
        elif "thinking" in self._draft.blocks:  # llama.cpp's `deepseek-legacy` sends reasoning both ways
            self._draft.charge(len(text))
        else:
            self._draft.write("reasoning", "thinking", text)

    def _enter(self, place: Place, marks: tuple[str, ...] = ()) -> None:
        self.place, self._marks, self._previous = place, marks, ""

    def _take_back(self, key: str) -> str:
        self._pieces_checked = self._backticks = 0
        return self._draft.take_back(key)
