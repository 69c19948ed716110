from argparse import ArgumentParser
from typing import Any

from datasets.core.selectors import get_dataset_by_slug
from datasets.filtering.ranked_search import MAX_RESULTS, SEARCH, SearchParams
from moco_common.errors import MocoError
from moco_common.text import storable
from worker.commands import MocoCommand

SHOWN = 20


class Command(MocoCommand):
    help = "Find the images that a description fits best."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("dataset")
        parser.add_argument("text", help=f"the description; the JSON lists up to {MAX_RESULTS} images")

    def run(self, **options: Any) -> dict[str, Any]:
        dataset = get_dataset_by_slug(options["dataset"])
        if not (text := storable(options["text"]).strip()):
            raise MocoError("Give a few words to search for.")
        job = SEARCH.start(SearchParams(about=text), title="Search", dataset=dataset, foreground=True)
        ids = self.finish(job)["images"]
        names = dict(dataset.images.filter(pk__in=ids, excluded=False).values_list("id", "name"))
        return {"images": [names[pk] for pk in ids if pk in names]}

    def describe(self, result: dict[str, Any]) -> str:
        return "\n".join(result["images"][:SHOWN])
