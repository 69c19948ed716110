"""The GRU decoder. The image starts every layer, and is given again with each word (equation 12)."""

import torch
from torch import Tensor, nn

from captioning.ml.data import Beam
from captioning.ml.methods.caps.config import CapsConfig


class GruDecoder(nn.Module):
    def __init__(self, features: int, words: int, config: CapsConfig) -> None:
        super().__init__()
        # Knowledge has a start token of its own, so that a caption never recites it.
        self.caption_start = words
        self.knowledge_start = words + 1
        self.dropout = nn.Dropout(config.dropout)
        self.context = nn.Linear(features, config.width)
        self.embedding = nn.Embedding(words + 2, config.embedding)
        self.gru = nn.GRU(config.embedding + config.width, config.width, config.layers, batch_first=True)
        self.output = nn.Linear(config.width, words)

    def start(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """Turn features (image, size) into the context (image, width) and state (layer, image, width)."""
        context = self.context(self.dropout(features)).tanh()
        return context, context.expand(self.gru.num_layers, -1, -1).contiguous()

    def forward(self, tokens: Tensor, context: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """Turn tokens (image, place) into outputs (image, place, width), and return the new state too."""
        inputs = torch.cat([self.embedding(tokens), context[:, None].expand(-1, tokens.shape[1], -1)], dim=-1)
        outputs, state = self.gru(self.dropout(inputs), state)
        return self.dropout(outputs), state

    @torch.no_grad()
    def search(
        self, features: Tensor, *, beams: int, max_tokens: int, end: int, never: Tensor
    ) -> list[list[Beam]]:
        """Each image's beams, best first, scored as in `beam_search`. One beam is greedy search."""
        count = len(features)
        device = features.device
        context, state = self.start(features.repeat_interleave(beams, dim=0))
        tokens = torch.full((count * beams, 1), self.caption_start, device=device)
        totals, lengths = torch.zeros(2, count, beams, device=device)
        totals[:, 1:] = -torch.inf  # Each image starts with one beam.
        totals = totals.flatten()
        lengths = lengths.flatten()
        ended = torch.zeros(count * beams, dtype=torch.bool, device=device)
        first_rows = torch.arange(count, device=device)[:, None] * beams
        for step in range(max_tokens):
            outputs, state = self(tokens[:, -1:], context, state)
            gains = self.output(outputs[:, 0]).float().log_softmax(dim=-1)
            gains[:, never] = -torch.inf
            gains[ended] = -torch.inf
            gains[ended, end] = 0
            if step == 0:
                gains[:, end] = -torch.inf  # No caption is empty.
            lengths = lengths + ~ended
            sums = totals[:, None] + gains
            scores, best = (sums / lengths[:, None]).view(count, -1).topk(beams)
            parents = (first_rows + best // gains.shape[1]).flatten()
            newest = (best % gains.shape[1]).flatten()
            tokens = torch.cat([tokens[parents], newest[:, None]], dim=1)
            totals = sums[parents, newest]
            lengths = lengths[parents]
            state = state[:, parents]
            ended = (newest == end) | totals.isinf()
            if ended.all():
                break
        return [
            [
                Beam([token for token in row[1:] if token != end], score)
                for row, score in zip(rows, values, strict=True)
                if score > -torch.inf
            ]
            for rows, values in zip(tokens.view(count, beams, -1).tolist(), scores.tolist(), strict=True)
        ]
