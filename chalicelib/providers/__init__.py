"""Language models: one message type, three wire protocols, vendors as data."""
