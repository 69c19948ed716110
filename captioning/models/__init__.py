from captioning.models.studies import Study
from captioning.models.trained import PromptSet, TrainedModel

__all__ = ["PromptSet", "Study", "TrainedModel"]
