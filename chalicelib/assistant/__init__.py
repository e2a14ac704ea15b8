"""Support assistants: routing, flows, pre-flight and visitors."""
