"""The language model: GPT-2, pretrained, or compact and learned from scratch."""

from typing import Any

import torch
from torch import Tensor, nn
from transformers import AutoConfig, GPT2Config, GPT2Model
from transformers.pytorch_utils import Conv1D

from captioning.ml.encoders.pretrained import from_pretrained, pretrained_model
from captioning.ml.methods.prefix.config import PrefixConfig
from moco_common.errors import MocoError

_FUSED_GELU = "gelu_pytorch_tanh"  # GPT-2's own activation, as one kernel


class Decoder(nn.Module):
    """GPT-2 with explicit positions and mask, so one row can hold many continuations of a prefix."""

    def __init__(self, body: Any) -> None:
        super().__init__()
        self.body = body
        self.width: int = body.config.n_embd

    def embed(self, tokens: Tensor) -> Tensor:
        return self.body.wte(tokens).float()

    def forward(self, inputs: Tensor, positions: Tensor, attention_mask: Tensor, cache: Any = None) -> Tensor:
        """Turn inputs (row, place, width) into states of the same shape.

        `attention_mask[row, i, j]` says whether input i attends to place j, counting cached places first.
        """
        return self.body(
            None,
            cache,  # by position, since its name differs between versions of transformers
            inputs_embeds=inputs.float(),
            position_ids=positions,
            attention_mask=attention_mask[:, None],
            use_cache=cache is not None,
        ).last_hidden_state

    def logits(self, states: Tensor) -> Tensor:
        return nn.functional.linear(states, self.body.wte.weight)

    def freeze(self, dtype: torch.dtype) -> None:
        """Keep the matrices in the type they are multiplied in, or autocast converts them at every step."""
        self.requires_grad_(False)
        for module in (self.body.wte, *(each for each in self.modules() if isinstance(each, Conv1D))):
            module.to(dtype)


def compact_decoder(words: int, config: PrefixConfig) -> Decoder:
    shape = GPT2Config(
        vocab_size=words,
        n_positions=config.prefix_length + config.max_tokens,
        n_embd=config.width,
        n_layer=config.layers,
        n_head=4,
        activation_function=_FUSED_GELU,
        bos_token_id=None,
        eos_token_id=None,
        **_dropout(config.dropout),
    )
    return Decoder(GPT2Model(shape))


def pretrained_decoder(config: PrefixConfig, dtype: torch.dtype) -> Decoder:
    shape = from_pretrained(AutoConfig, config.decoder)
    if shape.model_type != "gpt2":
        raise MocoError(f"The decoder must be a GPT-2 model, and {config.decoder} is {shape.model_type}.")
    if config.prefix_length + config.max_tokens > shape.n_positions:
        raise MocoError(
            f"{config.decoder} takes {shape.n_positions} tokens. Lower prefix_length or max_tokens."
        )
    shape.update(_dropout(config.dropout if config.finetune else 0.0))
    if shape.activation_function == "gelu_new":
        shape.activation_function = _FUSED_GELU
    decoder = Decoder(pretrained_model(GPT2Model, config.decoder, config=shape, dtype=torch.float32))
    if config.finetune:
        decoder.requires_grad_(True)
    else:
        decoder.freeze(dtype)
    return decoder


def _dropout(rate: float) -> dict[str, Any]:
    return {"embd_pdrop": rate, "resid_pdrop": rate, "attn_pdrop": 0.0}
