"""One client for each wire protocol. All but `draft` are imported on first use, as they load a library."""
