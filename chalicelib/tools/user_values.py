"""Acting as the user: filling their id and their run's secrets into a request, and hiding those in what comes back."""

import base64
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from pydantic import JsonValue

from chalicelib.platform.errors import SkerryError
from chalicelib.resources.principal import Principal
from chalicelib.resources.run_secrets import USER_VALUE
from chalicelib.resources.templates import PLACEHOLDER, fill
from chalicelib.tools.errors import ToolError
from chalicelib.tools.hiding import HIDDEN, SHORTEST_SECRET, hidden, in_every_text, spellings


class UnusableValue(ToolError):
    """A request needs a value that its run does not have, or that cannot stand where it is wanted."""

    code = "unusable_user_value"


class RunSecrets(Mapping[str, str]):
    """A run's secrets by name. Printing it shows only the names."""

    def __init__(self, values: Mapping[str, str]) -> None:
        self._values = dict(values)

    def __getitem__(self, name: str) -> str:
        return self._values[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __hash__(self) -> int:
        return hash(frozenset(self.items()))

    def __repr__(self) -> str:
        return f"RunSecrets({', '.join(self)})"

    @cached_property
    def _bare(self) -> set[str]:
        """A server that is sent `Bearer abc` may quote only `abc`."""
        stripped = {value.strip() for value in self.values()} - {""}
        return stripped | {re.sub(r"(?i)^(bearer|basic|token) +", "", value) for value in stripped}

    @cached_property
    def _forms(self) -> list[str]:
        long = [value for value in self._bare if len(value) >= SHORTEST_SECRET]
        return spellings([*long, *(base64.b64encode(value.encode()).decode().rstrip("=") for value in long)])

    @cached_property
    def _short_words(self) -> re.Pattern[str] | None:
        forms = spellings((value for value in self._bare if len(value) < SHORTEST_SECRET), shortest=1)
        return re.compile(rf"(?<!\w)(?:{'|'.join(map(re.escape, forms))})(?!\w)") if forms else None

    def hide_text(self, text: str) -> str:
        """Hides a short secret, such as a PIN, only where it is a whole word."""
        text = hidden(text, self._forms)
        return self._short_words.sub(HIDDEN, text) if self._short_words else text

    def hide(self, value: JsonValue) -> JsonValue:
        return in_every_text(value, self.hide_text, numbers=self._bare) if self else value

    def hide_error(self, error: SkerryError) -> SkerryError:
        error.args = (self.hide_text(str(error)),)
        return error

    def hide_bytes(self, data: bytes) -> bytes:
        for form in self._forms:
            data = data.replace(form.encode(), HIDDEN.encode())
        return data


NO_SECRETS = RunSecrets({})


def names_user_values(template: str) -> bool:
    return any(map(USER_VALUE.fullmatch, PLACEHOLDER.findall(template)))


@dataclass(frozen=True)
class UserValues:
    """What `{{secrets.name}}`, `{{user.id}}` and `{{group.id}}` stand for in one call."""

    principal: Principal
    secrets: RunSecrets = NO_SECRETS

    @property
    def ids(self) -> dict[str, str]:
        return {"user.id": self.principal.user_id or "", "group.id": self.principal.group_id or ""}

    def text(self, template: str, **more: str) -> str:
        """Fills the template in one pass, so a value is never read as a template. Other placeholders stay."""
        values = self.ids | {f"secrets.{name}": value for name, value in self.secrets.items()} | more
        for name in filter(USER_VALUE.fullmatch, PLACEHOLDER.findall(template)):
            if not values.get(name, "").strip():
                raise UnusableValue(f"This needs {{{{{name}}}}}, which the caller did not give, so nothing was sent.")
        return fill(template, values)

    def header(self, template: str, **more: str) -> str:
        for name in filter(USER_VALUE.fullmatch, PLACEHOLDER.findall(template)):
            if not re.fullmatch(r"[ -~]*", value := self.text(f"{{{{{name}}}}}").strip()):
                raise UnusableValue(f"{{{{{name}}}}} goes into a header, so it must be one line of ASCII.")
            more[name] = value
        return self.text(template, **more)
