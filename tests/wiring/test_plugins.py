import calendar
from dataclasses import replace

import pytest

from chalicelib.platform.errors import SkerryError
from chalicelib.platform.settings import Settings
from chalicelib.resources.scope import Scope
from chalicelib.wiring import assemble
from skerry import ToolContext
from tests.support.user_code import tool_source, working_in, write

ONE, TWO = tool_source("one", "1"), tool_source("two", "2")
PLAIN = """import skerry
async def run(context, arguments):
    return 1
ONE = skerry.Tool(name="one", description="One.", input_schema={"type": "object"}, run=run)
"""


@pytest.fixture
def load(platform, tmp_path, monkeypatch):
    """Writes the files, and gives the tools that the variable adds."""
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    built_in = assemble(platform)
    context = ToolContext(Scope(platform, "default"), built_in.models)

    async def load(variable, files):
        write(tmp_path, files)
        tools = await assemble(replace(platform, settings=Settings(plugins=variable))).tools.all(context)
        return [tool for tool in tools if not built_in.tools.has_built_in(tool.name)]

    with working_in(tmp_path):
        yield load


async def results(tools):
    return [await tool.run(None, {}) for tool in tools]


@pytest.mark.parametrize(
    ("variable", "files"),
    [
        ("a.py,sub/b.py", {"a.py": ONE, "sub/b.py": TWO}),
        ("a b", {"a.py": ONE, "b.py": TWO}),
        (" a.py  b ,", {"a.py": ONE, "b.py": TWO}),
        ("~/a.py, my tools/b c.py", {"home/a.py": ONE, "my tools/b c.py": TWO}),
        ("x/tools.py,y/tools.py", {"x/tools.py": ONE, "y/tools.py": TWO}),
        ("x/app.py,my-tools.v2.py", {"x/app.py": ONE, "my-tools.v2.py": TWO}),
        ("x/shop/,y/shop/__init__.py", {"x/shop/__init__.py": ONE, "y/shop/__init__.py": TWO}),
        ("a.py,./a.py,a,b.py", {"a.py": ONE, "b.py": TWO}),
        ("x/a.py,x/b.py", {"x/a.py": ONE, "x/b.py": TWO + "from a import one"}),
        ("x/a.py,x/b.py", {"x/a.py": "from c import one", "x/b.py": TWO + "from c import one", "x/c.py": ONE}),
        (
            "x/shop/a.py,b",
            {"x/shop/__init__.py": "", "x/shop/a.py": "from .c import *", "x/shop/c.py": ONE, "b.py": TWO},
        ),
        ("a.py,b.py", {"a.py": PLAIN, "b.py": TWO}),
        ("a.py", {"a.py": ONE + TWO + "def plug_in(runtime): runtime.tools.add(one)"}),
        ("a,b", {"a.py": ONE, "b.py": TWO + "from a import one\ndef plug_in(runtime): runtime.tools.add(one)"}),
    ],
)
async def test_each_tool_is_added_once(load, variable, files):
    assert await results(await load(variable, files)) == [1, 2]


async def test_a_tool_added_by_hand_keeps_the_options_it_was_given(load):
    adding = "def plug_in(runtime): runtime.tools.add(dataclasses.replace(one, requires_approval=True))"
    [one] = await load("a.py", {"a.py": f"import dataclasses\n{ONE}{adding}"})
    assert one.requires_approval is True


async def test_a_module_with_plug_in_may_leave_a_plain_tool_out(load):
    assert await load("a", {"a.py": PLAIN + "def plug_in(runtime): pass"}) == []


async def test_a_file_does_not_replace_pythons_module_of_its_name(load):
    tools = await load("calendar.py", {"calendar.py": tool_source("where", "calendar.__file__", "import calendar")})
    assert await results(tools) == [calendar.__file__]


@pytest.mark.parametrize(
    ("variable", "files", "message"),
    [
        ("my tools/a.py", {}, r"There is no file .*/my tools/a\.py"),
        ("~nobody-at-all/a.py", {}, "There is no file"),
        ("x" * 300 + ".py", {}, "There is no file"),
        ("ghost", {}, "ghost failed: ModuleNotFoundError: No module named 'ghost'"),
        ("./x", {"x/a.py": ONE}, r"x must be a \.py file, or a folder with an __init__\.py"),
        ("a.py", {"a.py": "x = 1"}, r"a\.py has no function with @skerry\.tool, and no plug_in"),
        ("a.py", {"a.py": "\ndef broken(:"}, r"a\.py, line 2: SyntaxError"),
        ("a.py", {"a.py": "import b", "b.py": "import os\nos.environ['NO_KEY']"}, r"b\.py, line 2: KeyError: 'NO_KEY'"),
        ("a-b.py", {"a-b.py": "\nimport ghost"}, r"a-b\.py, line 2: ModuleNotFoundError"),
        ("a.py", {"a.py": "raise SystemExit(2)"}, r"a\.py, line 1: SystemExit"),
        ("a.py", {"a.py": "import skerry\n@skerry.tool\ndef f(*rest: int): ..."}, r"a\.py, line 2: TypeError: .* rest"),
        ("a.py", {"a.py": "def plug_in(runtime):\n    1 / 0"}, r"a\.py, line 2: ZeroDivisionError"),
        ("a.py", {"a.py": "async def plug_in(runtime): ..."}, "plug_in must not be async"),
        ("a.py,b.py", {"a.py": ONE, "b.py": ONE}, r"b\.py failed: .*'one' is already registered"),
        ("a.py", {"a.py": tool_source("calculator")}, "'calculator' is already registered"),
        (
            "x/a.py,y/b.py",
            {"x/a.py": ONE + "import shared", "x/shared.py": "", "y/b.py": TWO + "import shared", "y/shared.py": ""},
            r"y/b\.py imports shared, and would get .*x/shared\.py",
        ),
    ],
)
async def test_a_plugin_that_cannot_work_is_explained(load, variable, files, message):
    with pytest.raises(SkerryError, match=f"^SKERRY_PLUGINS: .*{message}"):
        await load(variable, files)
