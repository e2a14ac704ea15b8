"""The backends' names, apart from their code so that the command line can list them without importing it."""

from typing import Literal

BackendName = Literal["embedded", "postgres", "moto", "localstack"]
