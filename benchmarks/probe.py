"""Fits the probe of wrong words, and measures it on images that it has not seen.

python -m benchmarks.probe FOLDER [LABELS.jsonl.gz] [--save]

Each line of LABELS has an `image` below FOLDER, a `text`, and the `wrong` spans of that text, which are none
if it is true. --save replaces the product's weights. Raise VERSION in `captioners/checking/base.py` and
`captioners/vlm.py` after that.
"""

import argparse
import gzip
import json
from collections import defaultdict
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save_file
from sklearn.metrics import roc_auc_score
from torch.nn.functional import binary_cross_entropy_with_logits, softplus

from captioning.ml.encoders.loading import image_encoder
from captioning.ml.encoders.names import SMOLVLM
from captioning.ml.methods.vlm.config import PROMPT
from captioning.ml.methods.vlm.language_model import untuned_model
from captioning.ml.methods.vlm.probe import WEIGHTS_FILE
from captioning.ml.methods.vlm.reading import read_texts
from captioning.ml.sentences import content_word_spans
from moco_common.images import load_image

CPU = torch.device("cpu")
FOLDS = 5
PENALTY = 0.08  # of the squared weights, on standardised states


def read_words(folder, sentences_by_image):
    """Return each content word's states, whether it is wrong, and its sentence's and image's numbers."""
    model = untuned_model(SMOLVLM, CPU)
    prompt = model.tokens.encode_prompt(PROMPT)
    probed = []
    model.probe.linear.register_forward_pre_hook(lambda _, inputs: probed.append(inputs[0][0]))
    states, facts = [], []
    sentence_number = 0
    for image_number, (name, sentences) in enumerate(sentences_by_image.items()):
        features = image_encoder(SMOLVLM, CPU).encode_images([load_image((folder / name).read_bytes())])
        answers = [model.tokens.encode_with_spans(sentence["text"]) for sentence in sentences]
        (columns,) = read_texts(model, features, [[prompt + tokens for tokens, _ in answers]]).columns
        by_column = probed.pop()
        for sentence, (_, spans), own_columns in zip(sentences, answers, columns, strict=True):
            for word in content_word_spans(sentence["text"]):
                last_token = sum(start < word.end for start, _ in spans) - 1
                states.append(by_column[own_columns[len(prompt) + last_token]].clone())
                is_wrong = any(start < word.end and end > word.start for start, end in sentence["wrong"])
                facts.append((is_wrong, sentence_number, image_number))
            sentence_number += 1
    return torch.stack(states), *torch.tensor(facts).T


def fit(states, is_wrong):
    """Return a logistic regression, as a layer that takes the states as they are."""
    mean, deviation = states.mean(dim=0), states.std(dim=0)
    standardised = (states - mean) / deviation
    layer = torch.nn.Linear(states.shape[1], 1)
    torch.nn.init.zeros_(layer.weight)
    optimizer = torch.optim.LBFGS(layer.parameters(), max_iter=200, line_search_fn="strong_wolfe")

    def loss():
        optimizer.zero_grad()
        total = binary_cross_entropy_with_logits(layer(standardised)[:, 0], is_wrong.float())
        total += PENALTY * layer.weight.square().sum() / 2
        total.backward()
        return total

    optimizer.step(loss)
    layer.requires_grad_(False)
    layer.weight /= deviation
    layer.bias -= layer.weight @ mean
    return layer


def main(options):
    sentences_by_image = defaultdict(list)
    with gzip.open(options.labels, "rt", encoding="utf-8") as lines:
        for sentence in map(json.loads, lines):
            sentences_by_image[sentence["image"]].append(sentence)
    states, is_wrong, sentence_numbers, image_numbers = read_words(options.folder, sentences_by_image)

    log_odds = torch.zeros(len(states))
    for fold in range(FOLDS):
        is_unseen = image_numbers % FOLDS == fold
        log_odds[is_unseen] = fit(states[~is_unseen], is_wrong[~is_unseen])(states[is_unseen])[:, 0]
    is_false = np.array([bool(each["wrong"]) for own in sentences_by_image.values() for each in own])
    risks = np.bincount(sentence_numbers, softplus(log_odds), len(is_false))
    print(f"{len(is_false)} sentences about {len(sentences_by_image)} images")
    print(f"AUROC of words {roc_auc_score(is_wrong, log_odds):.3f}")
    print(f"AUROC of sentences {roc_auc_score(is_false, risks):.3f}")
    if options.save:
        save_file(fit(states, is_wrong).state_dict(prefix="linear."), WEIGHTS_FILE)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("labels", nargs="?", default=Path(__file__).with_name("probe_labels.jsonl.gz"))
    parser.add_argument("--save", action="store_true")
    main(parser.parse_args())
