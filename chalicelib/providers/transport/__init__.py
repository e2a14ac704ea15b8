"""HTTP to the vendors. Only `clients` may be imported at start-up: the other modules load an SDK or httpx2."""
