"""A segment as a response and its numbered events. The same segment always gives the same events."""

from typing import Literal

from pydantic_core import to_json

from chalicelib.api.openai import response_shapes as shapes
from chalicelib.api.openai.retries import never_retried
from chalicelib.api.openai.segments import Segment, final_text
from chalicelib.api.openai.shapes import OpenAiError
from chalicelib.api.openai.tools import SERVER_LABEL
from chalicelib.api.protocols import updates
from chalicelib.api.protocols.requests import instructions_of
from chalicelib.api.replies import frame
from chalicelib.api.run_replies import why_no_answer
from chalicelib.platform.errors import SkerryError
from chalicelib.tools.long_results import as_text

INCOMPLETE: dict[str | None, Literal["max_output_tokens", "content_filter"]] = {
    "max_output_tokens": "max_output_tokens",
    "model_refusal": "content_filter",
}


class ResponseWriter:
    """Takes a segment's updates, and keeps its output. It writes frames only for the events after `after`."""

    def __init__(self, segment: Segment, after: float = float("inf")) -> None:
        self._segment, self._after = segment, after
        self._output: list[shapes.OutputItem] = []
        self._blocks: dict[str, str] = {}
        """The id of the item that shows each block."""
        self._open: shapes.OutputMessage | shapes.ReasoningItem | None = None
        self._pieces: list[str] = []
        self._number = self._index = -1
        self._frames: list[bytes] = []
        self._sent = self._handed_out = -1
        """The last numbers before and after the latest call of `frames`."""
        self.status: shapes.ResponseStatus = "in_progress"
        self._emit("created", response=self.response())
        self._emit("in_progress", response=self.response())

    @property
    def has_output(self) -> bool:
        return self._index >= 0

    def frames(self) -> bytes:
        """The frames since the last call."""
        frames, self._frames = self._frames, []
        self._sent, self._handed_out = self._handed_out, self._number
        return b"".join(frames)

    def take(self, update: updates.Update) -> None:
        """A block's item is closed by the update after `Closed`, which tells whether the block still counts."""
        match update:
            case updates.Opened(block) if block.kind == "thinking" or self._segment.is_live:
                self._blocks[block.id] = self._begin(block.kind)
            case updates.Piece(block, text) if block.id in self._blocks:
                self._write(text)
            case updates.Retracted(blocks):
                gone = {self._blocks.get(block.id) for block in blocks}
                self._close("incomplete" if self._open and self._open.id in gone else "completed")
                self._output = [item for item in self._output if item.id not in gone]
            case updates.Called():
                self._close()
            case updates.Returned():
                self._server_call(update)

    def finish(self) -> None:
        segment, run = self._segment, self._segment.run
        if segment.pause:
            self._requests()
            self.status = "completed"
        elif run.status == "completed" or run.error_code in INCOMPLETE:
            if not isinstance(self._open, shapes.OutputMessage):
                self._begin("text")
                self._write(final_text(run))
            self.status = "completed" if run.status == "completed" else "incomplete"
            self._close(self.status)
        else:
            self._close("incomplete")
            self.status = "cancelled" if run.status == "cancelled" else "failed"
            self._number += 1
            self._error(why_no_answer(run))
        self._emit("failed" if self.status == "cancelled" else self.status, response=self.response())

    def break_off(self, error: SkerryError) -> None:
        """The stream has failed and the response has not, so this takes no number that a resumed stream would use."""
        self._after = -1
        self._error(error)

    def cut_off(self, error: SkerryError) -> bytes:
        """The error that is sent in place of the latest frames. Its number is that of the last event which was sent."""
        self._frames, self._number = [], int(max(self._sent, self._after))
        self._after = float("-inf")
        self._error(error)
        return self.frames()

    def response(self) -> shapes.OpenAiResponse:
        segment, used, status = self._segment, self._segment.usage, self.status
        run, options = segment.run, segment.options
        usage = shapes.ResponseUsage(
            input_tokens=used.input_tokens,
            input_tokens_details=shapes.InputDetails(
                cached_tokens=used.cache_read_tokens, cache_write_tokens=used.cache_write_tokens
            ),
            output_tokens=used.output_tokens,
            output_tokens_details=shapes.OutputDetails(),
            total_tokens=used.total_tokens,
        )
        return shapes.OpenAiResponse(
            id=segment.id.name("resp"),
            created_at=int(options.created_at.timestamp()),
            model=run.agent_id or "",
            status=status,
            output=self._output,
            usage=None if status == "in_progress" else usage,
            error=shapes.ResponseError(message=run.error or "") if status == "failed" else None,
            incomplete_details=shapes.IncompleteDetails(reason=INCOMPLETE[run.error_code])
            if status == "incomplete"
            else None,
            instructions=instructions_of(segment.spec) or None,
            tools=[
                shapes.FunctionTool(name=tool.name, description=tool.description, parameters=tool.input_schema)
                for tool in segment.spec.client_tools or ()
            ],
            tool_choice=options.tool_choice or "auto",
            parallel_tool_calls=options.parallel_tool_calls,
            background=options.background,
            previous_response_id=options.previous_response_id,
            metadata=run.metadata or {},
            run_id=run.run_id,
            thread_id=run.thread_id,
        )

    def _emit(self, kind: str, **fields: object) -> None:
        self._number += 1
        self._frame(f"response.{kind}", **fields)

    def _frame(self, event_type: str, **fields: object) -> None:
        if self._number > self._after:
            data = to_json({"type": event_type, "sequence_number": self._number, **fields})
            self._frames.append(b"event: %s\n%s" % (event_type.encode(), frame(data)))

    def _error(self, error: SkerryError) -> None:
        """OpenAI documents the cause as flat and sends it nested. The AI SDK retries unless it finds it nested."""
        safe = never_retried(error)
        self._frame("error", code=safe.code, message=str(safe), param=None, **dict(OpenAiError.of(safe)))

    def _next_id(self, prefix: str) -> str:
        return self._segment.id.name(prefix, self._index + 1)

    def _add(self, item: shapes.OutputItem) -> None:
        self._close()
        self._index += 1
        self._output.append(item)
        self._emit("output_item.added", output_index=self._index, item=item)

    def _about_item(self, kind: str, **fields: object) -> None:
        self._emit(kind, item_id=self._output[-1].id, output_index=self._index, **fields)

    def _done(self) -> None:
        self._emit("output_item.done", output_index=self._index, item=self._output[-1])

    def _begin(self, kind: Literal["text", "thinking"]) -> str:
        item: shapes.OutputMessage | shapes.ReasoningItem
        if kind == "text":
            self._add(item := shapes.OutputMessage(id=self._next_id("msg")))
            self._about_item("content_part.added", content_index=0, part=shapes.OutputText())
        else:
            self._add(item := shapes.ReasoningItem(id=self._next_id("rs")))
            self._about_item("reasoning_summary_part.added", summary_index=0, part=shapes.SummaryText())
        self._open, self._pieces = item, []
        return item.id

    def _write(self, text: str) -> None:
        self._pieces.append(text)
        if isinstance(self._open, shapes.OutputMessage):
            self._about_item("output_text.delta", content_index=0, delta=text, logprobs=[])
        else:
            self._about_item("reasoning_summary_text.delta", summary_index=0, delta=text)

    def _close(self, status: Literal["completed", "incomplete"] = "completed") -> None:
        item, self._open = self._open, None
        if item is None:
            return
        item.status, text = status, "".join(self._pieces)
        if isinstance(item, shapes.OutputMessage):
            item.content = [shapes.OutputText(text=text)]
            self._about_item("output_text.done", content_index=0, text=text, logprobs=[])
            self._about_item("content_part.done", content_index=0, part=item.content[0])
        else:
            item.summary = [shapes.SummaryText(text=text)]
            self._about_item("reasoning_summary_text.done", summary_index=0, text=text)
            self._about_item("reasoning_summary_part.done", summary_index=0, part=item.summary[0])
        self._done()

    def _server_call(self, returned: updates.Returned) -> None:
        """It is shown once it has ended, as a call may outlast a response and an item may not."""
        call, start = returned.call, self._segment.start
        if any(tool.name == call.name for tool in self._segment.spec.client_tools or ()):
            return
        approvals = {asked.tool_call_id: name for name, asked in start.approvals.items()} if start else {}
        item = shapes.McpCall(
            id=self._next_id("mcp"),
            server_label=SERVER_LABEL,
            name=call.name,
            arguments=as_text(call.input),
            approval_request_id=approvals.get(call.id),
        )
        self._add(item)
        if returned.error is None:
            item.status, item.output = "completed", as_text(returned.result)
        else:
            item.status, item.error = "failed", shapes.McpError(content=returned.error)
        self._about_item(f"mcp_call.{item.status}")
        self._done()

    def _requests(self) -> None:
        pause = self._segment.pause
        assert pause
        for name, asked in pause.approvals.items():
            arguments = as_text(asked.input)
            self._add(
                shapes.McpApprovalRequest(id=name, server_label=SERVER_LABEL, name=asked.name, arguments=arguments)
            )
            self._done()
        for name, call in pause.calls.items():
            self._add(item := shapes.FunctionCall(id=self._next_id("fc"), call_id=name, name=call.name))
            item.status, item.arguments = "completed", as_text(call.input)
            self._about_item("function_call_arguments.delta", delta=item.arguments)
            self._about_item("function_call_arguments.done", name=call.name, arguments=item.arguments)
            self._done()
