"""Support assistants: routing, flows and actions, pre-flight, hand-over and visitors."""
