from captioning.models.evaluations import Evaluation, ScoredImage
from captioning.models.learning import Learning, Verdict
from captioning.models.studies import Study
from captioning.models.trained import PromptSet, TrainedModel

__all__ = ["Evaluation", "Learning", "PromptSet", "ScoredImage", "Study", "TrainedModel", "Verdict"]
