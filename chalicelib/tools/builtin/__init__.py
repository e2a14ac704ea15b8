"""The tools that ship with the server: one file each."""
