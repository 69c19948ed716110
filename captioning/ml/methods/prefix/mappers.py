"""Mappers turn vectors (image, size) into the prefixes (image, prefix, width) that the decoder continues."""

import torch
from torch import Tensor, nn

from captioning.ml.methods.prefix.config import PrefixConfig


class LinearMapper(nn.Module):
    def __init__(self, size: int, width: int, config: PrefixConfig) -> None:
        super().__init__()
        self.width = width
        self.linear = nn.Linear(size, config.prefix_length * width)

    def forward(self, vectors: Tensor) -> Tensor:
        return self.linear(vectors).unflatten(1, (-1, self.width))


class TransformerMapper(nn.Module):
    """Learned constants attend to tokens made from the vector, and their outputs are the prefix."""

    def __init__(self, size: int, width: int, config: PrefixConfig) -> None:
        super().__init__()
        self.tokens = LinearMapper(size, width, config)
        self.constants = nn.Parameter(torch.randn(config.prefix_length, width))
        self.layers = nn.Sequential(
            *(
                nn.TransformerEncoderLayer(
                    width, 8, 2 * width, config.dropout, batch_first=True, norm_first=True
                )
                for _ in range(config.mapper_layers)
            )
        )

    def forward(self, vectors: Tensor) -> Tensor:
        joined = torch.cat([self.tokens(vectors), self.constants.expand(len(vectors), -1, -1)], dim=1)
        return self.layers(joined)[:, -len(self.constants) :]


MAPPERS = {"linear": LinearMapper, "transformer": TransformerMapper}
