"""Starts the `skerry` command, which is also `python -m skerry`."""

import sys
from importlib import import_module
from importlib.machinery import SOURCE_SUFFIXES, FileFinder, ModuleSpec, SourceFileLoader
from types import ModuleType

import skerry


class _CheckoutFinder(FileFinder):
    """An editable install puts the checkout on `sys.path`. This keeps our parts from answering to their bare names."""

    def find_spec(self, fullname: str, target: ModuleType | None = None) -> ModuleSpec | None:
        return None if fullname in ("app", "infra", "local") else super().find_spec(fullname, target)


def main() -> None:
    for checkout in skerry.__path__[1:]:
        sys.path_importer_cache[checkout] = _CheckoutFinder(checkout, (SourceFileLoader, SOURCE_SUFFIXES))
    import_module("skerry.local.cli").main()


if __name__ == "__main__":
    main()
