"""The agent program: its loop, its prompt, its model and tool calls, approvals and sub-agents."""
