"""The client's entry point."""

from moco_client.connection import Connection
from moco_client.dataset import Dataset


class Client(Connection):
    """A MOCO Studio server. Any route can be reached through `get`, `post`, `pages` and so on."""

    def datasets(self) -> list[Dataset]:
        """Return the datasets that you can see."""
        return [Dataset(self, dataset["slug"]) for dataset in self.pages("datasets/")]

    def dataset(self, slug: str) -> Dataset:
        """Return a dataset that exists."""
        return Dataset(self, self.get(f"datasets/{slug}/")["slug"])

    def create_dataset(self, name: str, *, slug: str = "") -> Dataset:
        """Create a dataset. Without a slug, an unused one is made from the name."""
        return Dataset(self, self.post("datasets/", name=name, **({"slug": slug} if slug else {}))["slug"])
