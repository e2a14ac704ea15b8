"""The three wire protocols. Each module builds a request's body and reads a stream's events, and does no I/O."""
