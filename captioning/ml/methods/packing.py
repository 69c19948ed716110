"""Teacher forcing with an image's captions packed in one row, as a tree that grows from their shared prefix.

The prefix, and any opening words that captions have in common, pass through the decoder once.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from captioning.ml.methods.decoder import Decoder

CAPTIONS_A_ROW = 8  # Attention's cost grows with the square of a row's length.


@dataclass(frozen=True)
class Tree:
    """Node 0 is the prefix's last place, and node n holds `tokens[n - 1]`."""

    tokens: list[int]
    paths: list[list[int]]  # for each caption, the nodes that predict its targets
    targets: list[list[int]]  # for each caption, its tokens and the end token


@dataclass(frozen=True)
class PackedSample:
    """What a prefix is made from, with the captions that follow it."""

    vector: np.ndarray
    tree: Tree

    @property
    def length(self) -> int:
        return len(self.tree.tokens)

    @property
    def captions(self) -> int:
        return len(self.tree.targets)

    @property
    def targets(self) -> int:
        return sum(map(len, self.tree.targets))


class Layout(NamedTuple):
    """Trees as a decoder's inputs. Node n is in column n - 1."""

    tokens: Tensor  # (image, column)
    positions: Tensor  # (image, column)
    attention_mask: Tensor  # (image, column, place), counting the prefix's places first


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


def pack(vectors: np.ndarray, captions: Sequence[list[list[int]]], end: int) -> list[PackedSample]:
    """Make samples from one vector and a list of tokenised captions for each image."""
    return [
        PackedSample(vector, build_tree(own[start : start + CAPTIONS_A_ROW], end))
        for vector, own in zip(vectors, captions, strict=True)
        for start in range(0, len(own), CAPTIONS_A_ROW)
    ]


def lay_out(trees: Sequence[Tree], start: int, device: torch.device) -> Layout:
    """Arrange each tree in a row, behind a prefix of `start` places."""
    width = max(len(tree.tokens) for tree in trees)
    tokens = np.zeros((len(trees), width), dtype=np.int64)
    positions = np.full((len(trees), width), start - 1)
    attention_mask = np.zeros((len(trees), width, start + width), dtype=bool)
    attention_mask[:, :, :start] = True  # Nothing sees padding, and nothing reads it.
    for row, tree in enumerate(trees):
        tokens[row, : len(tree.tokens)] = tree.tokens
        for path in tree.paths:
            columns = np.array(path[1:], dtype=int) - 1
            positions[row, columns] = start + np.arange(len(columns))
            attention_mask[row, columns[:, None], start + columns] = np.tri(len(columns), dtype=bool)
    return Layout(*(torch.as_tensor(array, device=device) for array in (tokens, positions, attention_mask)))


def predict(decoder: Decoder, prefixes: Tensor, trees: Sequence[Tree]) -> Predictions:
    """Run the decoder on prefixes (image, prefix, width), each followed by its tree of captions."""
    count, start, _ = prefixes.shape
    device = prefixes.device
    layout = lay_out(trees, start, device)
    length = layout.attention_mask.shape[-1]

    inputs = torch.cat([prefixes.float(), decoder.embed(layout.tokens)], dim=1)  # (image, place, width)
    prefix_positions = torch.arange(start, device=device).expand(count, -1)
    positions = torch.cat([prefix_positions, layout.positions], dim=1)
    causal = torch.ones(count, start, length, dtype=torch.bool, device=device).tril()
    attention_mask = torch.cat([causal, layout.attention_mask], dim=1)
    states = decoder(inputs, positions, attention_mask)

    is_node = np.zeros((count, length), dtype=bool)
    nodes: list[int] = []
    earlier = 0
    for row, tree in enumerate(trees):
        is_node[row, start - 1 : start + len(tree.tokens)] = True
        nodes += [earlier + node for path in tree.paths for node in path]
        earlier += len(tree.tokens) + 1
    targets = [caption for tree in trees for caption in tree.targets]
    captions = np.repeat(np.arange(len(targets)), [len(caption) for caption in targets])
    return Predictions(
        decoder.logits(states[torch.as_tensor(is_node, device=device)]),
        torch.as_tensor(nodes, device=device),
        torch.as_tensor(np.concatenate(targets), device=device),
        torch.as_tensor(captions, device=device),
    )
