"""The agents that every profile has."""

from chalicelib.resources.shape import JsonObject

BUILTIN_AGENTS: dict[str, JsonObject] = {
    "general": {
        "branding": {"name": "General", "description": "Answers questions and helps with everyday tasks."},
        "defaultSettings": {
            "systemPrompt": "You are a helpful assistant. Answer clearly and briefly, and say so when you do not know.",
            "enabledTools": {"calculator": True},
        },
    },
    "shopping": {
        "branding": {"name": "Shopping", "description": "Compares products and works out what they really cost."},
        "defaultSettings": {
            "systemPrompt": "You help people choose what to buy. Ask about budget and needs when they are unclear, "
            "compare the total cost of a few options, and never invent a price.",
            "enabledTools": {"calculator": True},
        },
    },
    "workplace": {
        "branding": {"name": "Workplace", "description": "Drafts, summarises and plans."},
        "defaultSettings": {
            "systemPrompt": "You help with office work: drafting, summarising and planning. Lead with the point, "
            "and keep names, dates and figures exactly as they were given.",
            "enabledTools": {"calculator": True},
        },
    },
}
