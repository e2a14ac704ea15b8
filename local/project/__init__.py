"""A project folder: agents, tools and knowledge as files, and the way to and from a server."""
