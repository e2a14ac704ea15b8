"""Everything that is deployed. Imports point down the layers listed in pyproject.toml."""
