"""Showing a picture to a model."""

import asyncio
from contextlib import suppress

from chalicelib.platform.errors import SkerryError
from chalicelib.providers.gate import ModelGate
from chalicelib.providers.messages import Media, Message, ModelError, ModelRequest, Reply, Text

VISION_VARIABLE = "SKERRY_VISION_MODEL"
NO_VISION = f"No model that can see images is configured. Name one in {VISION_VARIABLE}."
PICTURE_BYTES = 20 * 2**20
"""No vendor takes a larger one."""
OCR_SECONDS = 120
OCR_AT_ONCE = 4
TRANSCRIBE = (
    "Transcribe all the text in this image as Markdown, exactly as it is written, with no comment of your own. "
    "If it has no text, describe it in one sentence."
)


async def vision_model(gate: ModelGate, preferred: str | None = None) -> str | None:
    """Returns the operator's choice, or else the first of `preferred` and the default model that can see."""
    chosen = gate.scope.platform.settings.environ.get(VISION_VARIABLE)
    if chosen == "off":
        return None
    for candidate in (chosen,) if chosen else (preferred, None):
        with suppress(ModelError):
            name = candidate or await gate.models.default_model()
            if (await gate.models.capabilities(name)).supports_vision:
                return name
    return None


async def look(gate: ModelGate, model: str, picture: Media, prompt: str) -> Reply:
    if len(picture.data) > PICTURE_BYTES:
        raise ModelError(f"The image is larger than the {PICTURE_BYTES // 2**20} MB that a model can be shown.")
    message = Message(role="user", parts=[picture.model_copy(update={"required": True}), Text(text=prompt)])
    reply = await gate.complete(ModelRequest(models=[model], messages=[message]))
    if reply.stop == "refusal":
        raise ModelError(f"{reply.model} declined to look at the image.")
    return reply


async def transcribe(gate: ModelGate, model: str, pictures: dict[int, Media]) -> tuple[dict[int, str], str | None]:
    """Returns the text of the pictures that were read, and why any were not. The first failure stops the rest."""
    texts: dict[int, str] = {}
    problems: list[str] = []
    waiting = iter(pictures.items())

    async def work() -> None:
        for index, picture in waiting:
            try:
                reply = await look(gate, model, picture, TRANSCRIBE)
            except SkerryError as error:
                problems.append(str(error))
            else:
                texts[index] = reply.message.text.strip()
                if reply.stop == "length":
                    problems.append(f"The text was cut off at the output limit of {model}.")
            if problems:
                return

    try:
        async with asyncio.timeout(OCR_SECONDS):
            await asyncio.gather(*(work() for _ in range(OCR_AT_ONCE)))
    except TimeoutError:
        problems.append(f"{model} took longer than the limit of {OCR_SECONDS} s.")
    return texts, next(iter(problems), None)
