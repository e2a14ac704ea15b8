# Tells mypy where a checkout keeps `skerry.app`.
from app import app as app
