"""Other people's protocols over ordinary runs. `requests` and `updates` are what the adapters share."""
