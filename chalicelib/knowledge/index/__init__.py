"""The search index of a knowledge base: immutable segments in blobs, and a manifest that lists them."""
