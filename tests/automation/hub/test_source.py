"""Reading a hub, and an install that storage cuts short."""

import json
import re
from dataclasses import replace

import pytest

from chalicelib.automation.hub.installing import plan_package, put_package
from chalicelib.automation.hub.package import MAX_BYTES, MOST_PARTS, HubPackage, parse_file
from chalicelib.automation.hub.removing import remove_package
from chalicelib.automation.hub.source import read_package, write_index
from chalicelib.platform.errors import Invalid, StorageUnavailable, Unavailable
from chalicelib.platform.settings import Settings
from chalicelib.resources.agent_secrets import MASK
from chalicelib.resources.functions import FUNCTIONS
from chalicelib.resources.hub import INSTALLATIONS, Agreement
from chalicelib.resources.scope import Scope
from tests.support.hub_packages import KIT, SECRETS, publish
from tests.support.mcp_servers import local
from tests.support.receiver import Reply
from tests.support.scripted import scripted_runtime
from tests.support.server import ROOT
from tests.support.site import redirect


def at(platform, place, **settings):
    return replace(platform, settings=Settings(environ={"SKERRY_HUB_URL": str(place)}, **settings))


@pytest.fixture
def served(site, tmp_path):
    publish(folder := tmp_path / "hub")
    site.pages |= {f"/hub/{file.name}": Reply(body=file.read_bytes()) for file in folder.iterdir()}
    return site


@pytest.mark.parametrize("path", ["/hub", "/hub/", "/hub/index.json"])
async def test_a_hub_is_read_from_the_url_of_its_folder_or_index(platform, served, path):
    package, _ = await read_package(at(platform, served.url + path), "kit")
    assert package.name == "Kit"


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (Reply(404), "its server answered 404"),
        (Reply(body=" " * (MAX_BYTES + 1)), "larger than the limit of 1 MB"),
        (Reply(drop=True), "broke off"),
        (redirect("/hub/index.json"), "is a private address"),
    ],
)
async def test_a_file_that_cannot_be_fetched_is_named_without_the_hubs_password(platform, served, reply, cause):
    served.pages["/hub/kit.json"] = reply
    with pytest.raises(Unavailable, match=f"kit.json could not be read: .*{cause}") as raised:
        await read_package(at(platform, served.url.replace("//", "//me:hush@") + "/hub"), "kit")
    assert "hush" not in str(raised.value)


async def test_a_redirect_to_an_allowed_address_is_followed(platform, served):
    served.pages |= {f"/old/{name}": redirect(f"/hub/{name}") for name in ("index.json", "kit.json")}
    allowed = at(platform, f"{served.url}/old", egress_allow=served.url.removeprefix("http://"))
    assert (await read_package(allowed, "kit"))[0].name == "Kit"


@pytest.mark.parametrize("file", ["../kit.json", "/kit.json", "a/../../kit.json", "http://example.test/kit.json"])
async def test_an_index_names_only_files_below_its_folder(platform, tmp_path, file):
    publish(hub := tmp_path / "hub")
    (hub / "index.json").write_text((hub / "index.json").read_text().replace('"kit.json"', json.dumps(file)))
    with pytest.raises(Invalid, match=r"packages\.0\.file"):
        await read_package(at(platform, hub), "kit")


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"triggers": []}, "triggers: Extra inputs"),
        ({"version": "1"}, "version"),
        ({"functions": KIT["functions"] * 2}, "one id or name"),
        ({"functions": [KIT["functions"][0] | {"name": "a b"}]}, "a tool's name"),
        ({"skills": [{"id": f"s{n}", "prompt": "p"} for n in range(MOST_PARTS)]}, "from 1 to 20 records"),
        ({"agent": {"id": "a", "assistant": {"public": True}}}, "only its owner"),
        ({"mcpServers": [KIT["mcpServers"][0] | {"credentialId": "mine"}]}, "owner's connections"),
        ({"mcpServers": [KIT["mcpServers"][0] | {"env": {"A": "b"}}]}, "a command or an address"),
        ({"mcpServers": [local(url="https://far.example.test")]}, "a command or an address"),
        ({"mcpServers": [local(args=[MASK])]}, "small.args.0 is not stored as a secret"),
        ({"agent": {"id": "a", "defaultSettings": {"variables": {"authToken": MASK}}}}, "variables.authToken is not"),
        ({"agent": {"id": "a", "defaultSettings": {"variables": {"env": {"A": MASK}}}}}, "variables.env.A is not"),
        ({"adapter": {"id": "a", "type": "http", "signingSecret": "known"}}, "keys are the owner's"),
        ({"adapter": {"id": "a", "type": "slack", "appToken": "known"}}, "keys are the owner's"),
    ],
)
def test_a_package_with_a_mistake_is_refused_with_its_cause(changes, cause):
    with pytest.raises(Invalid, match=f"kit.json is not valid: .*{cause}"):
        parse_file(HubPackage, "kit.json", json.dumps(KIT | changes).encode())


@pytest.mark.parametrize(("name", "cause"), [("kit copy.json", "Rename kit copy"), ("kit2.json", "both kit 1.0.0")])
def test_a_stray_copy_of_a_package_is_not_indexed(tmp_path, name, cause):
    publish(tmp_path)
    (tmp_path / name).write_bytes((tmp_path / "kit.json").read_bytes())
    with pytest.raises(Invalid, match=cause):
        write_index(tmp_path)


def test_the_manuals_example_is_a_valid_package():
    [example] = re.findall(r"(?ms)^```yaml\n(.*?)^```", (ROOT / "docs/hub.md").read_text())
    assert len(parse_file(HubPackage, "tickets.yaml", example.encode()).parts()) == 5


@pytest.fixture
async def install(platform, model, tmp_path):
    """Gives a runtime, a scope, and a function that installs the kit."""
    async with scripted_runtime(platform, model) as runtime:
        scope = Scope(at(platform, tmp_path / "hub"), "default")

        async def install():
            agreed = Agreement(consent=(await plan_package(runtime, scope, "kit")).consent, secrets=SECRETS)
            return await put_package(runtime, scope, "kit", agreed, update=False)

        yield runtime, scope, install


@pytest.mark.parametrize("is_written", [False, True])
async def test_an_install_that_is_cut_short_is_whole_or_absent(install, tmp_path, monkeypatch, is_written):
    (_, scope, install), transact = install, install[1].table.transact
    publish(tmp_path / "hub")

    async def fail(*writes):
        await transact(*writes if is_written else ())
        raise StorageUnavailable("The connection broke.")

    with monkeypatch.context() as patch, pytest.raises(StorageUnavailable):
        patch.setattr(scope.table, "transact", fail)
        await install()
    assert (len(await FUNCTIONS.all(scope)), len(await INSTALLATIONS.all(scope))) == (is_written, is_written)
    assert (await install()).is_current == is_written


async def test_the_largest_package_is_installed_removed_and_installed_again(install, tmp_path):
    runtime, scope, install = install
    functions = [KIT["functions"][0] | {"name": f"f{n}"} for n in range(MOST_PARTS - 3)]
    publish(tmp_path / "hub", functions=functions)
    await install()
    await remove_package(runtime, scope, "kit", force=False)
    assert len((await install()).parts) == MOST_PARTS
