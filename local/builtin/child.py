"""The child process: fetches a model, serves it, and ends when its standard input closes."""

import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from chalicelib.providers.messages import ModelError

from .choices import VARIABLE, Cache, Choice, choices
from .reports import Failed, Notice, Ready, Report, Trying

TIDY_SECONDS = 1.5
HUB_SECONDS = 10.0
HUB_SECONDS_WITH_A_SPARE = 2.0


def main() -> None:
    pipe = os.dup(sys.stdout.fileno())
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # what a library prints must not be taken for a report

    def send(report: Report) -> None:
        with suppress(BrokenPipeError):
            os.write(pipe, f"{report.model_dump_json()}\n".encode())

    with suppress(KeyboardInterrupt):
        signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job inherits "ignore"
        threading.Thread(target=_end_with_parent, daemon=True).start()
        try:
            _serve(send)
        except ModelError as error:
            send(Failed(reason=str(error)))
        except Exception as error:
            send(Failed(reason=f"The built-in model could not start: {error!r}. Set a provider's key instead."))
    os._exit(0)  # an ordinary exit would wait for the threads of llama.cpp and of a download


def _end_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    # Interrupt first: the hub's client never resumes a partial file, and deletes it only while unwinding.
    os.kill(os.getpid(), signal.SIGINT)
    time.sleep(TIDY_SECONDS)
    os._exit(0)


def _serve(send: Callable[[Report], None]) -> None:
    choice, path = _obtain(send)
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # nothing is left to tidy, and unwinding would wait for llama.cpp

    from .llama import serving

    with serving(choice, path) as endpoint:
        send(Ready(endpoint=endpoint))
        while True:
            time.sleep(60)


def _obtain(send: Callable[[Report], None]) -> tuple[Choice, Path]:
    cache = Cache.named_by(os.environ)
    candidates = choices(os.environ)
    patience = HUB_SECONDS_WITH_A_SPARE if candidates[-1].on_disk(cache) else HUB_SECONDS
    failures: list[str] = []
    for choice in candidates:
        send(Trying(model_id=choice.id))
        if failures:
            send(Notice(text=f"{failures[-1]}\nFalling back to builtin/{choice.id}. {choice.caveat}"))
        if path := choice.on_disk(cache):
            return choice, path
        if choice.repo is None:
            raise ModelError(f"{VARIABLE} names the file {choice.file}, which does not exist.")

        from .fetch import fetch

        try:
            return choice, fetch(choice, cache, patience, lambda text: send(Notice(text=text)))
        except ModelError as error:
            failures.append(str(error))
    raise ModelError(
        f"The built-in model is not available. {' '.join(failures)} Fix that and run again, "
        f"or set {VARIABLE} to the path of a .gguf file, or set a provider's key."
    )


if __name__ == "__main__":
    main()
