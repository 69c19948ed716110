"""A client for the API of MOCO Studio. Start with `Client`."""

from moco_client.client import Client
from moco_client.connection import JobFailed, MocoError
from moco_client.dataset import Dataset

__all__ = ["Client", "Dataset", "JobFailed", "MocoError"]
