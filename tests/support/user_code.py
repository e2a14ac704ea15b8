"""An operator's own Python files."""

import sys
from contextlib import chdir, contextmanager


def write(folder, files):
    for name, source in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(source)


def tool_source(name, result="1", imports=""):
    return f"import skerry\n{imports}\n@skerry.tool\ndef {name}():\n    return {result}\n"


OWN_APP = {
    "app.py": "OWNER = 'their app'",
    "local/settings.py": "OWNER = 'their local'",  # with no __init__.py, it would lose to any package of its name
    "infra/__init__.py": "OWNER = 'their infra'",
    "mine.py": tool_source(
        "owners", "[app.OWNER, local.settings.OWNER, infra.OWNER]", "import app, infra, local.settings"
    ),
}
OWNERS = ["their app", "their local", "their infra"]


@contextmanager
def working_in(folder):
    """Afterwards this process forgets what it imported from there."""
    path, known = list(sys.path), set(sys.modules)
    try:
        with chdir(folder):
            yield folder
    finally:
        theirs = [name for name in sys.modules.keys() - known if str(folder) in repr(sys.modules[name].__spec__)]
        for name in theirs:
            del sys.modules[name]
        sys.path[:] = path
