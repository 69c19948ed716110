from captioning.models.evaluations import Evaluation, ScoredImage, Study
from captioning.models.judging import Comparison, Judgement, Pair
from captioning.models.knowledge import KnowledgeEntry, WikipediaPage
from captioning.models.learning import CachedCheck, Generation, Learning, Verdict, WeightsRevision
from captioning.models.trained import PromptSet, TrainedModel
