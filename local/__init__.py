"""The emulator and the command line: what runs on a laptop and is never deployed.

This folder is imported as `skerry.local`, so its modules import each other by relative names.
"""
