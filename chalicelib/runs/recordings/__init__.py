"""A finished run as one file, and running today's code against it."""
