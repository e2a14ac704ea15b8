"""The queue and schedule edge."""
