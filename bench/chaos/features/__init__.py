"""Features that have a promise of their own. Each module has one feature's load and its audit."""
