"""The durable engine: accepting, leasing, stepping, parking and ending a run, whatever its program."""
