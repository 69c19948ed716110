"""Filling the store offline, from the WordNet definitions of ImageNet's classes. This imports timm."""

from captioning.knowledge.services import WORDNET, make_entry, save_entries
from captioning.ml.config import TrainingConfig
from captioning.ml.encoders.imagenet import synsets
from captioning.ml.methods.caps.config import CapsConfig
from captioning.models import KnowledgeEntry
from worker.context import JobContext
from worker.kinds import NoParams

SOURCE = "WordNet 3.0, Princeton University"
LICENCE = "WordNet 3.0 licence"


@WORDNET.handler
def fill_from_wordnet(job: JobContext, params: NoParams) -> dict[str, int]:
    entries = [
        make_entry(
            synset.label,
            [f"{synset.synonyms[0][0].upper()}{synset.synonyms[0][1:]}: {synset.definition}."],
            SOURCE,
            LICENCE,
            KnowledgeEntry.Origin.WORDNET,
        )
        for synset in synsets()
    ]
    with job.writing():
        saved = save_entries(entries=entries)
    job.log(f"Put {saved:,} WordNet definitions in the knowledge store.")
    return {"entries_saved": saved}


def knowledge_for(config: TrainingConfig, job: JobContext) -> dict[str, list[str]]:
    """The store as a run takes it. One without WordNet's definitions gets them first, in its gaps."""
    if not (isinstance(config, CapsConfig) and config.knowledge):
        return {}
    if not KnowledgeEntry.objects.filter(origin=KnowledgeEntry.Origin.WORDNET).exists():
        fill_from_wordnet(job, NoParams())
    return dict(KnowledgeEntry.objects.values_list("key", "sentences"))
