"""MCP servers as a source of tools. The SDK is heavy, so only `sdk` imports it, and that on first use."""
