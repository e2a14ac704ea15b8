"""The hub: packages to install, update and remove. It is loaded on first use."""
