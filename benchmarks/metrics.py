"""Tokenising plus BLEU, ROUGE-L and CIDEr-D, against pycocoevalcap in the same run. Needs Java.

python -m benchmarks.metrics [--images 5000]
"""

import argparse
import random
import string
import time
from itertools import accumulate

from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.rouge.rouge import Rouge
from pycocoevalcap.tokenizer.ptbtokenizer import PTBTokenizer

from captioning.metrics import CORE_METRICS, score_captions


def made_up_captions(images: int) -> list[list[str]]:
    """Six captions an image, shaped like COCO's: 8 to 14 words, Zipf frequencies, some punctuation."""
    chance = random.Random(0)
    words = ["".join(chance.choices(string.ascii_lowercase, k=chance.randint(3, 8))) for _ in range(8000)]
    weights = list(accumulate(1 / rank for rank in range(1, len(words) + 1)))

    def caption(subject: list[str]) -> str:
        chosen = chance.choices(words, cum_weights=weights, k=chance.randint(4, 10))
        place = chance.randrange(len(chosen))
        chosen[place] += chance.choice([""] * 20 + [",", ",", "'s", "-like"])
        return " ".join(chosen[:place] + subject + chosen[place:]).capitalize() + "."

    subjects = [chance.choices(words, cum_weights=weights, k=4) for _ in range(images)]
    return [[caption(subject) for _ in range(6)] for subject in subjects]


def reference_scores(candidates: list[str], references: list[list[str]]) -> list[float]:
    tokenizer = PTBTokenizer()
    truth = tokenizer.tokenize(
        {n: [{"caption": text} for text in texts] for n, texts in enumerate(references)}
    )
    guess = tokenizer.tokenize({n: [{"caption": text}] for n, text in enumerate(candidates)})
    bleu, _ = Bleu(4).compute_score(truth, guess, verbose=0)
    return [*bleu, Rouge().compute_score(truth, guess)[0], Cider().compute_score(truth, guess)[0]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=5000)
    captions = made_up_captions(parser.parse_args().images)
    candidates, references = [texts[0] for texts in captions], [texts[1:] for texts in captions]

    started = time.perf_counter()
    ours = score_captions(candidates, references).scores
    our_time = time.perf_counter() - started
    started = time.perf_counter()
    theirs = reference_scores(candidates, references)
    their_time = time.perf_counter() - started

    gap = max(abs(ours[name] - score) for name, score in zip(CORE_METRICS, theirs, strict=True))
    print(f"{len(captions):,} images: MOCO Studio {our_time:.2f} s, pycocoevalcap {their_time:.2f} s")
    print(f"{their_time / our_time:.1f} times as fast; largest difference in a score {gap:.1e}")


if __name__ == "__main__":
    main()
