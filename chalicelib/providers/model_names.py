"""Checks on the model names in a caller's input."""

from collections.abc import Mapping

from chalicelib.platform.errors import Invalid
from chalicelib.providers.models import check_model_name


def require_model_names(names: Mapping[str, str | None]) -> None:
    """Takes each name under the path of its field."""
    for path, name in names.items():
        try:
            if name is not None:
                check_model_name(name)
        except ValueError as error:
            raise Invalid.field(path, str(error)) from None
