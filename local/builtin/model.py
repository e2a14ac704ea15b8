"""The built-in model as the rest of Skerry sees it."""

from collections.abc import Callable

from chalicelib.platform.settings import Settings
from chalicelib.providers.local_model import LocalEndpoint
from chalicelib.providers.messages import ModelError

from .choices import SMALL, VARIABLE, Cache, Choice, choices
from .process import ModelProcess

BETTER = (
    "For better answers set a provider's key (such as ANTHROPIC_API_KEY or OPENAI_API_KEY), "
    f"SKERRY_MODEL=ollama/NAME, or {VARIABLE}=OWNER/REPO/FILE.gguf."
)


class BuiltinModel:
    """Implements `LocalModel`. Nothing is fetched or loaded before `start` or `endpoint`."""

    def __init__(self, settings: Settings, say: Callable[[str], None]) -> None:
        self._environ = settings.environ
        self._say = say
        self._process: ModelProcess | None = None
        self._closed = False

    @property
    def model_id(self) -> str:
        if self._process and self._process.model_id:
            return self._process.model_id
        try:
            return choices(self._environ)[0].id
        except ModelError:
            return "default"  # a bad setting is reported by `describe` and by each run, and must not break listings

    @property
    def calls_tools(self) -> bool:
        return self.model_id != SMALL.id

    def describe(self) -> str:
        """For the start-up message."""
        try:
            first, *fallbacks = choices(self._environ)
        except ModelError as error:
            return f"The built-in model cannot start. {error}"
        lines = [self._introduce(first)]
        if not first.on_disk(Cache.named_by(self._environ)):
            lines += [f"If it cannot be fetched: {self._introduce(fallback)}" for fallback in fallbacks]
        return "\n".join([*lines, BETTER])

    def start(self) -> None:
        """Begins to fetch and load in the background, unless that is under way or done."""
        if not self._closed:
            self._living_process()

    async def endpoint(self) -> LocalEndpoint:
        if self._closed:
            raise ModelError("The built-in model has stopped, because the server is shutting down.")
        return await self._living_process().endpoint()

    async def aclose(self) -> None:
        self._closed = True
        if self._process:
            await self._process.stop()

    def _living_process(self) -> ModelProcess:
        if self._process is None or self._process.finished:
            self._process = ModelProcess(self._environ, self._say)
        return self._process

    def _introduce(self, choice: Choice) -> str:
        if choice.on_disk(Cache.named_by(self._environ)):
            state = "runs on this machine"
        elif choice.repo:
            state = f"runs on this machine, after one download of {choice.download_size} from Hugging Face"
        else:
            state = f"cannot start: there is no file {choice.file}"
        return f"builtin/{choice.id} {state}. {choice.caveat}".strip()
