"""Documents: extracting their text, indexing it and searching it."""
