"""What a release offers its users, as plain data: its routes, its commands and its variables."""

import re
from importlib.metadata import entry_points
from unittest.mock import patch

import typer

from tests.support.server import ROOT, ok

ANNOTATIONS = ("description", "summary", "title", "tags", "default", "discriminator")


def run_command(*arguments):
    with patch("sys.argv", ["skerry", *map(str, arguments)]):
        entry_points(group="console_scripts")["skerry"].load()()


def openapi(client):
    document = ok(client.api.get("/openapi.json"))
    return _without_annotations({"paths": document["paths"], **document["components"]})


def _without_annotations(value, holds_names=False):
    """A field may itself be called `title`, and a status is called `default`."""
    if isinstance(value, list):
        return [_without_annotations(item) for item in value]
    if not isinstance(value, dict):
        return value
    return {
        key: _without_annotations(item, not holds_names and key in ("properties", "responses"))
        for key, item in value.items()
        if holds_names or key not in ANNOTATIONS
    }


def commands():
    """The parameters of each command, by its full name."""
    with patch.object(typer.Typer, "__call__", autospec=True) as called:
        run_command()
    return dict(describe_command("skerry", typer.main.get_command(called.call_args.args[0])))


def describe_command(name, command):
    arguments = [parameter for parameter in command.params if parameter.param_type_name == "argument"]
    described = {f"argument {place}": _describe_parameter(each) for place, each in enumerate(arguments, 1)}
    for option in (parameter for parameter in command.params if parameter not in arguments):
        described |= dict.fromkeys(option.opts + option.secondary_opts, _describe_parameter(option))
    yield name, described
    for word, inner in getattr(command, "commands", {}).items():
        yield from describe_command(f"{name} {word}", inner)


def _describe_parameter(parameter):
    described = {
        "required": parameter.required,
        "flag": getattr(parameter, "is_flag", False),
        "repeats": parameter.multiple or parameter.nargs == -1,
        "choices": list(parameter.type_descriptor.choices or ()),
        "variable": parameter.envvar,
    }
    return {name: value for name, value in described.items() if value}


def variables():
    """The variables that the manual names. Many are put together at run time, so the source cannot be searched."""
    manual = "".join(page.read_text() for page in (ROOT / "docs").rglob("*.md"))
    return sorted(set(re.findall(r"\bSKERRY_[A-Z_]*[A-Z]\b", manual)))
