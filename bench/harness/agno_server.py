"""Agno's AgentOS with the agents that Skerry has in the benchmark. It runs in Agno's own venv."""

import os
from functools import partial

from agno.agent import Agent
from agno.job_queue import QueueConfig
from agno.models.openai import OpenAIChat
from agno.os import AgentOS

if url := os.environ.get("DATABASE_URL"):
    from agno.db.postgres import PostgresDb

    database = PostgresDb(db_url=url.replace("postgresql:", "postgresql+psycopg:"))
else:
    from agno.db.sqlite import SqliteDb

    database = SqliteDb(db_file="agno.db")


async def add(a: int, b: int) -> int:
    """Adds two numbers."""
    return a + b


agent = partial(
    Agent,
    instructions="Be brief.",
    model=OpenAIChat(id="fake", api_key="none", base_url=os.environ["MODEL_URL"]),
    db=database,
    add_history_to_context=True,
    num_history_runs=10_000,
    telemetry=False,
)
app = AgentOS(
    agents=[agent(id="plain"), agent(id="counting", tools=[add])],
    db=database,
    queue=QueueConfig(durable=bool(url), max_concurrency=100),  # by default, the 33rd resumable stream would wait
    telemetry=False,
    tracing=False,
).get_app()
