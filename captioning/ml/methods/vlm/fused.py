"""A Llama language model rebuilt for inference, with a quarter of the operations for each token."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import rms_norm, scaled_dot_product_attention, silu

CPU_BLOCK = 64  # columns whose attention is computed together


class _Block(NamedTuple):
    """Some neighbouring columns, and the places that any of them attends to."""

    columns: slice
    places: Tensor | slice
    bias: Tensor  # (row, 1, group * column, place): 0 or minus infinity


class Context(NamedTuple):
    """What all layers share in one pass."""

    cos: Tensor  # (row, column, 1, head width)
    sin: Tensor  # the same, with its first half negated
    blocks: list[_Block]
    cache: Any


def make_context(
    rotary: nn.Module, positions: Tensor, attention_mask: Tensor, cache: Any, groups: int
) -> Context:
    """`attention_mask` is (row, column, place), and `groups` query heads share each key-value head."""
    cos, sin = rotary(torch.empty(0, device=positions.device), positions)
    sin[..., : sin.shape[-1] // 2] *= -1
    return Context(cos[:, :, None], sin[:, :, None], _blocks(attention_mask, groups), cache)


def _blocks(attention_mask: Tensor, groups: int) -> list[_Block]:
    """Cut a tree of texts into blocks. Each sees few of the other texts, which saves a CPU most products."""
    width = attention_mask.shape[1]
    size = CPU_BLOCK if attention_mask.device.type == "cpu" else width
    blocks = []
    for start in range(0, width, size):
        columns = slice(start, start + size)
        mask = attention_mask[:, columns]
        places = mask.any(dim=(0, 1)).nonzero()[:, 0] if width > size else slice(None)
        bias = torch.where(mask[..., places], 0.0, -torch.inf)
        blocks.append(_Block(columns, places, bias.repeat(1, groups, 1)[:, None]))
    return blocks


class FusedLayer(nn.Module):
    """A decoder layer whose parallel projections are joined, and hold the weights of their norm."""

    def __init__(self, layer: Any, number: int) -> None:
        super().__init__()
        attention = layer.self_attn
        self.number = number
        self.epsilon: float = layer.input_layernorm.variance_epsilon
        self.heads: int = attention.config.num_attention_heads
        self.key_heads: int = attention.config.num_key_value_heads
        self.qkv = _joined([attention.q_proj, attention.k_proj, attention.v_proj], layer.input_layernorm)
        self.out = _joined([attention.o_proj])
        self.gate_up = _joined([layer.mlp.gate_proj, layer.mlp.up_proj], layer.post_attention_layernorm)
        self.down = _joined([layer.mlp.down_proj])

    def forward(self, states: Tensor, context: Context) -> Tensor:
        """Turn states (row, column, width) into the next layer's."""
        width = states.shape[-1:]
        states = states + self.out(self._attend(rms_norm(states, width, eps=self.epsilon), context))
        gate, up = self.gate_up(rms_norm(states, width, eps=self.epsilon)).chunk(2, dim=-1)
        return states.add_(self.down(silu(gate).mul_(up)))

    def _attend(self, states: Tensor, context: Context) -> Tensor:
        # Project, and turn the queries and keys by their positions.
        projected = self.qkv(states).unflatten(-1, (self.heads + 2 * self.key_heads, -1))
        turned, values = projected.split([self.heads + self.key_heads, self.key_heads], dim=2)
        swapped = turned.roll(turned.shape[-1] // 2, dims=-1)
        turned = torch.addcmul(turned * context.cos, swapped, context.sin).to(values.dtype)
        queries, keys = turned.transpose(1, 2).split([self.heads, self.key_heads], dim=1)
        values = values.transpose(1, 2)  # all three (row, head, column, head width)
        if context.cache is not None:
            keys, values = context.cache.update(keys, values, self.number)

        # Query heads that share their keys count as more columns, so that no key is copied for them.
        rows, _, _, head_width = queries.shape
        attended = []
        for columns, places, bias in context.blocks:
            grouped = queries[:, :, columns].reshape(rows, self.key_heads, -1, head_width)
            mixed = scaled_dot_product_attention(grouped, keys[:, :, places], values[:, :, places], bias)
            attended.append(mixed.reshape(rows, self.heads, -1, head_width).transpose(1, 2))
        return torch.cat(attended, dim=1).flatten(2)


def _joined(parts: list[Any], norm: Any = None) -> nn.Linear:
    """Return one float32 layer that gives the outputs of all `parts`, with any LoRA adapters merged in."""
    weight = torch.cat([_merged_weight(part) for part in parts])
    if norm is not None:
        weight *= norm.weight.to(weight.device)
    joined = nn.Linear(weight.shape[1], weight.shape[0], bias=False, device="meta")
    joined.weight = nn.Parameter(weight, requires_grad=False)
    return joined


def _merged_weight(layer: Any) -> Tensor:
    weight = layer.weight.float()
    for adapter in getattr(layer, "active_adapters", ()):
        weight = weight + layer.get_delta_weight(adapter).detach()
    return weight


def can_be_fused(config: Any) -> bool:
    return config.model_type == "llama" and not (config.attention_bias or config.mlp_bias)
