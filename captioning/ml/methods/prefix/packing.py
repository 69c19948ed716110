"""Teacher forcing with an image's captions packed in one row, as a tree that grows from their shared prefix.

The prefix, and any opening words that captions have in common, pass through the decoder once.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from captioning.ml.methods.prefix.decoder import Decoder


@dataclass(frozen=True)
class Tree:
    """Node 0 is the prefix's last place, and node n holds `tokens[n - 1]`."""

    tokens: list[int]
    paths: list[list[int]]  # for each caption, the nodes that predict its targets
    targets: list[list[int]]  # for each caption, its tokens and the end token


class Predictions(NamedTuple):
    logits: Tensor  # of the next token, one row for each node of each tree
    nodes: Tensor  # for each target: its row of `logits`,
    targets: Tensor  # its token,
    captions: Tensor  # and the number of its caption in the batch

    def cross_entropy(self) -> Tensor:
        return -self.logits.log_softmax(dim=-1, dtype=torch.float32)[self.nodes, self.targets].mean()


def build_tree(captions: Sequence[list[int]], end: int) -> Tree:
    """Merge tokenised captions into a tree in which common opening words share nodes."""
    children: dict[tuple[int, int], int] = {}
    paths = []
    for caption in captions:
        path = [0]
        for token in caption:
            path.append(children.setdefault((path[-1], token), len(children) + 1))
        paths.append(path)
    return Tree([token for _, token in children], paths, [[*caption, end] for caption in captions])


def predict(decoder: Decoder, prefixes: Tensor, trees: Sequence[Tree]) -> Predictions:
    """Run the decoder on prefixes (image, prefix, width), each followed by its tree of captions."""
    count, start, _ = prefixes.shape
    length = start + max(len(tree.tokens) for tree in trees)
    tokens = np.zeros((count, length - start), dtype=np.int64)
    positions = np.tile(np.arange(length).clip(max=start - 1), (count, 1))
    is_node = np.zeros((count, length), dtype=bool)
    attention_mask = np.zeros((count, length, length), dtype=bool)
    attention_mask[:, :, :start] = np.tri(
        length, start, dtype=bool
    )  # Nothing sees padding, and nothing reads it.
    nodes: list[int] = []
    earlier = 0
    for row, tree in enumerate(trees):
        tokens[row, : len(tree.tokens)] = tree.tokens
        is_node[row, start - 1 : start + len(tree.tokens)] = True
        for path in tree.paths:
            places = np.array(path) + start - 1
            positions[row, places] = np.arange(len(path)) + start - 1
            attention_mask[row, places[:, None], places] = np.tri(len(path), dtype=bool)
            nodes += [earlier + node for node in path]
        earlier += len(tree.tokens) + 1

    def tensor(values: object) -> Tensor:
        return torch.as_tensor(values, device=prefixes.device)

    inputs = torch.cat([prefixes.float(), decoder.embed(tensor(tokens))], dim=1)
    states = decoder(inputs, tensor(positions), tensor(attention_mask))[tensor(is_node)]
    targets = [caption for tree in trees for caption in tree.targets]
    return Predictions(
        decoder.logits(states),
        tensor(nodes),
        tensor(np.concatenate(targets)),
        tensor(np.repeat(np.arange(len(targets)), [len(caption) for caption in targets])),
    )
