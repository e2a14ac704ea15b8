"""The built-in model: llama.cpp's server in a child process, for a machine with no provider configured."""

from .model import BuiltinModel

__all__ = ["BuiltinModel"]
