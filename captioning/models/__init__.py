from captioning.models.evaluations import Evaluation, ScoredImage
from captioning.models.knowledge import KnowledgeEntry, WikipediaPage
from captioning.models.learning import Learning, Verdict
from captioning.models.studies import Study
from captioning.models.trained import PromptSet, TrainedModel

__all__ = [
    "Evaluation",
    "KnowledgeEntry",
    "Learning",
    "PromptSet",
    "ScoredImage",
    "Study",
    "TrainedModel",
    "Verdict",
    "WikipediaPage",
]
