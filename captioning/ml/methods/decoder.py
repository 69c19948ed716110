"""The interface through which packing, beam search and sampling run a language model."""

from inspect import signature
from typing import Any

from torch import Tensor, nn


class Decoder(nn.Module):
    """A language model with explicit positions and mask, so a row can hold many continuations."""

    def __init__(self, body: Any) -> None:
        super().__init__()
        self.body = body
        self.width: int = body.config.hidden_size
        # The argument's name differs between versions of transformers.
        self._cache_name = "cache" if "cache" in signature(body.forward).parameters else "past_key_values"

    def embed(self, tokens: Tensor) -> Tensor:
        return self.body.get_input_embeddings()(tokens).float()

    def forward(
        self, inputs: Tensor, positions: Tensor, attention_mask: Tensor, cache: Any = None, **options: Any
    ) -> Tensor:
        """Turn inputs (row, place, width) into states of the same shape.

        `attention_mask[row, i, j]` says whether input i attends to place j, counting cached places first.
        """
        return self.body(
            inputs_embeds=inputs.float(),
            position_ids=positions,
            attention_mask=attention_mask[:, None],
            use_cache=cache is not None,
            **{self._cache_name: cache},
            **options,
        ).last_hidden_state

    def logits(self, states: Tensor) -> Tensor:
        """Turn states (..., width) into the next token's logits (..., vocabulary)."""
        raise NotImplementedError
