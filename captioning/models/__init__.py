from captioning.models.evaluations import Evaluation, ScoredImage
from captioning.models.studies import Study
from captioning.models.trained import PromptSet, TrainedModel

__all__ = ["Evaluation", "PromptSet", "ScoredImage", "Study", "TrainedModel"]
