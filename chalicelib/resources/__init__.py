"""Stored records and the one repository that keeps them."""
