"""A feature's own group of environment variables, read when it is used."""

from collections.abc import Mapping
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from chalicelib.platform.errors import Unavailable

Group = TypeVar("Group", bound=BaseModel)


def read_variables(group: type[Group], environ: Mapping[str, str], prefix: str = "SKERRY_") -> Group:
    """Each field is the variable `<prefix><NAME>`, and an empty one is unset. An error never repeats a value."""
    given = {name: environ.get(prefix + name.upper(), "").strip() for name in group.model_fields}
    try:
        return group.model_validate({name: value for name, value in given.items() if value})
    except ValidationError as error:
        problem = error.errors()[0]
        name, cause = prefix + str(problem["loc"][0]).upper(), problem["msg"].removeprefix("Value error, ")
        raise Unavailable(f"The variable {name} is wrong: {cause}.", code="misconfigured") from None
