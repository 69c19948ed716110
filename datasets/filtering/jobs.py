from datasets.filtering.selections import forget_old_pictures
from worker.registry import periodic

periodic(seconds=3600)(forget_old_pictures)
