"""The text of a file, for attachments and knowledge bases."""
