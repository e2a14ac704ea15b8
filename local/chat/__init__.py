"""Chat messages that come over a socket, which only a process that stays up can hold."""
