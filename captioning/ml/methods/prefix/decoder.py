"""The language model: GPT-2, pretrained, or compact and learned from scratch."""

from typing import Any

import torch
from torch import Tensor, nn
from transformers import AutoConfig, GPT2Config, GPT2Model
from transformers.pytorch_utils import Conv1D

from captioning.ml.encoders.pretrained import from_pretrained, pretrained_model
from captioning.ml.methods.decoder import Decoder
from captioning.ml.methods.prefix.config import PrefixConfig
from moco_common.errors import MocoError

_FUSED_GELU = "gelu_pytorch_tanh"  # GPT-2's own activation, as one kernel


class Gpt2Decoder(Decoder):
    """GPT-2, whose output layer shares the token embeddings."""

    def logits(self, states: Tensor) -> Tensor:
        return nn.functional.linear(states, self.body.wte.weight)

    def freeze(self, dtype: torch.dtype) -> None:
        """Keep the matrices in the type they are multiplied in, or autocast converts them at every step."""
        self.requires_grad_(False)
        for module in (self.body.wte, *(layer for layer in self.modules() if isinstance(layer, Conv1D))):
            module.to(dtype)


def compact_decoder(words: int, config: PrefixConfig) -> Gpt2Decoder:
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
    return Gpt2Decoder(GPT2Model(shape))


def pretrained_decoder(config: PrefixConfig, dtype: torch.dtype) -> Gpt2Decoder:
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
    decoder = Gpt2Decoder(pretrained_model(GPT2Model, config.decoder, config=shape, dtype=torch.float32))
    if config.finetune:
        decoder.requires_grad_(True)
    else:
        decoder.freeze(dtype)
    return decoder


def _dropout(rate: float) -> dict[str, Any]:
    return {"embd_pdrop": rate, "resid_pdrop": rate, "attn_pdrop": 0.0}
