"""HTTP to the vendors. Only `clients` may be imported at start-up: the others load aiohttp or httpx2."""
