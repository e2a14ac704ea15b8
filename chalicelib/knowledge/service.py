"""What a process keeps for knowledge bases: the embedder, and the parts of the index that it has read."""

from chalicelib.knowledge.embedder import Embedder
from chalicelib.platform.ports import Platform
from chalicelib.providers.models import Models


class Knowledge:
    def __init__(self, platform: Platform, models: Models) -> None:
        self.models = models
        self.embedder = Embedder(platform.settings.embeddings, models)
