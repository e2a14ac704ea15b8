"""The emulator and the command line: what runs on a laptop and is never deployed."""
