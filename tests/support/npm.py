"""Packages from npm, installed once for all tests."""

import hashlib
import os
import subprocess

from tests.support.environment import cached_folder, clean_environment, download_variables

OPTIONS = ["--no-package-lock", "--no-audit", "--no-fund", "--no-update-notifier", "--ignore-scripts"]


def npm_install(*packages):
    """The folder whose `node_modules` has these packages, each given as `name@version`."""
    with cached_folder("npm-" + hashlib.sha256(" ".join(packages).encode()).hexdigest()[:12]) as folder:
        if not (folder / "installed").exists():
            folder.mkdir(exist_ok=True)
            env = clean_environment(os.environ["HOME"], **download_variables())
            subprocess.run(["npm", "install", "--prefix", folder, *OPTIONS, *packages], env=env, check=True)
            (folder / "installed").touch()
    return folder
