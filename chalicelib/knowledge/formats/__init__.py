"""A reader for each file format. They run in a short-lived child process, so they import nothing of the server."""
