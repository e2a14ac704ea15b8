import pytest

from chalicelib.platform.errors import SkerryError
from skerry.infra.bundle import build_bundle
from skerry.infra.plugins import bundle_plugins
from tests.support.user_code import working_in, write

SHOP = {
    "shop/orders.py": "import json, yaml, skerry\nimport prices\nraise SystemExit('never run by a deploy')",
    "shop/prices.py": "def read():\n    from tables.eu import RATES",
    "shop/tables/eu.py": "",
    "shop/unused.py": "",
}


@pytest.fixture
def bundle(tmp_path):
    def bundle(variable, files):
        write(tmp_path, files)
        return bundle_plugins({"SKERRY_PLUGINS": variable})

    with working_in(tmp_path):
        yield bundle


def test_a_file_is_bundled_with_the_modules_that_it_imports(bundle):
    assert sorted(bundle("shop/orders.py", SHOP).sources.values()) == ["orders.py", "prices.py", "tables"]


def test_an_installed_library_is_noted(bundle):
    assert bundle("shop/orders.py", SHOP).libraries == {"yaml"}


def test_the_stage_is_given_modules_in_place_of_paths(bundle):
    assert bundle("shop/orders.py", SHOP).variables["SKERRY_PLUGINS"] == "orders"


def test_the_stages_variables_give_the_same_bundle_again(bundle):
    first = bundle("shop/orders.py", SHOP)
    assert bundle_plugins(first.variables) == first


def test_files_whose_names_are_taken_get_other_names(bundle):
    names = set(bundle("x/a.py,y/a.py,email.py", {"x/a.py": "", "y/a.py": "", "email.py": ""}).sources.values())
    assert len(names - {"email.py"}) == 3


def test_a_module_is_bundled_with_its_whole_package(bundle, tmp_path):
    bundled = bundle("acme.tools", {"acme/__init__.py": "", "acme/tools.py": ""})
    assert (bundled.sources, bundled.variables) == ({tmp_path / "acme": "acme"}, {"SKERRY_PLUGINS": "acme.tools"})


def test_a_bundle_is_not_built_inside_a_package_that_it_holds(bundle, tmp_path):
    with pytest.raises(SkerryError, match="Give an --out outside it"):
        build_bundle(tmp_path / "acme" / "dist", bundle("acme", {"acme/__init__.py": ""}), print)


@pytest.mark.parametrize(
    ("variable", "message"), [("a.py", r"b\.py, line 2: SyntaxError"), ("ghost", "ghost must be a module")]
)
def test_what_cannot_be_bundled_is_explained(bundle, variable, message):
    with pytest.raises(SkerryError, match=message):
        bundle(variable, {"a.py": "import b", "b.py": "\ndef broken(:"})
