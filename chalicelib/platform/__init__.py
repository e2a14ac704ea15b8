"""Storage, queue and settings: the ports that everything else stands on, and their AWS adapters."""
