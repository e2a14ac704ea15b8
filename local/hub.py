"""The hub's commands: showing a plan, and getting the owner's consent and secrets."""

import sys
from collections.abc import Iterable
from pathlib import Path
from textwrap import indent
from typing import NamedTuple
from urllib.parse import quote

import httpx2
import typer

from chalicelib.platform.env_file import read_env_file
from chalicelib.platform.errors import SkerryError
from chalicelib.platform.terminal import LAYOUT, printable
from chalicelib.resources.hub import HubListing, HubPart, HubPlan

SIGNS = {"add": "+", "change": "~", "remove": "-"}
MAX_SECRETS_BYTES = 1_000_000


class Answers(NamedTuple):
    """What the owner has said on the command line."""

    yes: bool
    consent: str | None
    secrets: Path | None
    dry_run: bool


def path_of(package_id: str) -> str:
    return f"/hub/packages/{quote(package_id, safe='')}"


def _say(heading: str, lines: Iterable[str] = ("",)) -> None:
    """A package's words must not drive the terminal."""
    if lines := list(lines):
        print(printable("\n".join([heading, *(indent(line, "  ") for line in lines if line)]), LAYOUT))


def _confirm(question: str, hint: str) -> None:
    if not sys.stdin.isatty():
        raise SkerryError(f"Nothing was changed, as there is no terminal to ask at. {hint}")
    typer.confirm(question, abort=True)


def _listing(api: httpx2.Client) -> HubListing:
    return HubListing.model_validate(api.get("/hub/packages").json())


def show_list(api: httpx2.Client) -> None:
    listing = _listing(api)
    for each in listing.packages:
        state = f"  (installed: {each.installed_version})" if each.installed_version else ""
        _say(f"{each.id} {each.version}{state}{'  update available' if each.has_update else ''}", [each.description])
    if listing.problem:
        raise SkerryError(printable(listing.problem))


def outdated(api: httpx2.Client) -> list[str]:
    if (listing := _listing(api)).problem:
        raise SkerryError(printable(listing.problem))
    return [each.id for each in listing.packages if each.has_update]


def put(api: httpx2.Client, package_id: str, answers: Answers, *, update: bool) -> None:
    plan = HubPlan.model_validate(api.get(f"{path_of(package_id)}/plan").json()["plan"])
    title = f"{package_id} {plan.package.version}"
    if plan.is_current:
        print(f"{title} is installed already.")
        return
    if update != bool(plan.installed_version):
        state, command = ("not installed", "install") if update else (f"at {plan.installed_version}", "update")
        raise SkerryError(f"{package_id} is {state}. Run `skerry hub {command} {package_id}`.")
    _show(plan)
    if answers.dry_run:
        print(f"Nothing was changed. To agree to exactly this, give --consent {plan.consent}")
        return
    needs_consent = bool(plan.abilities) or not update
    is_covered = answers.yes and not any(ability.unconfined for ability in plan.abilities)
    if needs_consent and not (answers.consent or is_covered):
        reason = "--yes does not cover what runs on the server's machine. " if answers.yes else ""
        _confirm("Allow this?", f"{reason}To agree to exactly this, give --consent {plan.consent}")
    body = {"consent": answers.consent or plan.consent, "secrets": _secrets(plan.secrets, answers.secrets)}
    api.post(f"{path_of(package_id)}/{'update' if update else 'install'}", json=body)
    print(f"Updated to {title}." if update else f"Installed {title}.")


def _show(plan: HubPlan) -> None:
    before = f", in place of {plan.installed_version}" if plan.installed_version else ""
    parts = [f"{SIGNS[part.action]} {part.title}" for part in plan.parts if part.action in SIGNS]
    _say(f"{plan.package.id} {plan.package.version}{before}", [plan.package.description, *parts])
    abilities = [f"* {each.text}\n{indent(each.detail or '', '  | ', bool)}".rstrip() for each in plan.abilities]
    _say("It will now also be able to:" if before else "It will be able to:", abilities)
    _say("Kept:", plan.kept)
    _say("It needs these secrets:", plan.secrets)
    _say("Before you use it:", plan.warnings)


def _secrets(names: list[str], file: Path | None) -> dict[str, str]:
    """They never come from the environment, where a package could name any variable."""
    given = read_env_file(file, MAX_SECRETS_BYTES) if file else {}
    missing = [name for name in names if name not in given]
    if missing and not sys.stdin.isatty():
        raise SkerryError(printable(f"Give --secrets a file with a line NAME=value for: {', '.join(missing)}."))
    return {name: given.get(name) or typer.prompt(printable(name), hide_input=True) for name in names}


def remove(api: httpx2.Client, package_id: str, *, yes: bool, force: bool) -> None:
    removal = api.get(f"{path_of(package_id)}/removal").json()
    _say("This deletes, with your changes and secrets:", (HubPart(**part).title for part in removal["parts"]))
    _say("Used by:", users := [HubPart.model_construct(**each).title for each in removal["dependents"]])
    if not (force or (yes and not users)):
        _confirm(f"Remove {package_id}?", "Give --force to remove it anyway." if users else "Give --yes.")
    api.delete(path_of(package_id), params={"force": bool(users)})
    print(f"Removed {package_id}.")
