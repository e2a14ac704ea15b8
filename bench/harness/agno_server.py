"""Agno's AgentOS with one agent that sees its whole history, as Skerry's does. It runs in Agno's own venv."""

import os

from agno.agent import Agent
from agno.db.sqlite import SqliteDb
from agno.models.openai import OpenAIChat
from agno.os import AgentOS

database = SqliteDb(db_file="agno.db")
plain = Agent(
    id="plain",
    instructions="Be brief.",
    model=OpenAIChat(id="fake", api_key="none", base_url=os.environ["MODEL_URL"]),
    db=database,
    add_history_to_context=True,
    num_history_runs=10_000,
    telemetry=False,
)
app = AgentOS(agents=[plain], db=database, telemetry=False, tracing=False).get_app()
