"""The language half of a vision-language model, which continues a chat that holds an image's tokens."""

import math
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from captioning.ml import calibration
from captioning.ml.devices import fast_dtype, weights_dtype
from captioning.ml.encoders.families import FAMILIES, FAMILY_NAMES
from captioning.ml.encoders.loading import load_once
from captioning.ml.encoders.pretrained import model_type, move_weights, whole_vlm
from captioning.ml.errors import ModelUnavailable
from captioning.ml.int8 import DECODER_SMOOTHING, quantize, uses_int8
from captioning.ml.methods.decoder import Decoder
from captioning.ml.methods.vlm.config import PROMPT
from captioning.ml.methods.vlm.fused import FusedLayer, can_be_fused, make_context
from captioning.ml.methods.vlm.probe import Probe, probe_for
from captioning.ml.methods.vlm.tokens import ChatTokens


class LanguageModel(Decoder):
    """A new one has not read its weights yet. Call `load`, `borrow_weights` or `fuse` before running it."""

    def __init__(self, name: str, device: torch.device) -> None:
        if (kind := model_type(name)) not in FAMILIES:
            raise ModelUnavailable(
                f"{name} is a {kind} model. Only a {FAMILY_NAMES} model can check or be tuned."
            )
        whole = whole_vlm(name)
        super().__init__(whole.get_decoder())
        self.head = whole.lm_head
        self.device = device
        self.dtype = fast_dtype(device)  # to autocast to
        self.family = FAMILIES[kind]
        self.tokens = ChatTokens(name, whole.config, device)
        # How many more parts each image token has, which Qwen3-VL adds to the states of its first layers.
        self._later_parts = len(getattr(whole.config.vision_config, "deepstack_visual_indexes", ()))
        self._fused_layers = nn.ModuleList()
        self.probe: Probe | None = None  # Only a fused model can have one.

    @property
    def can_be_fused(self) -> bool:
        return can_be_fused(self.body.config)

    def load(self, dtype: torch.dtype | None = None) -> Self:
        """Read the weights in `dtype`, or else in the type that the device computes in."""
        return move_weights(self, self.device, dtype or weights_dtype(self.device))

    def borrow_weights(self, other: "LanguageModel") -> None:
        """Share the tensors of a loaded model with the same name, so that a large one is in memory once."""
        for own, loaded in zip(self.parameters(), other.parameters(), strict=True):
            own.data = loaded.data
        self.to(self.device)

    @torch.no_grad()
    def fuse(self) -> Self:
        """Read the weights and any adapters into a faster form that cannot be trained.

        On a CPU that form is in integers. It goes a layer at a time, so the floats are never all in memory.
        """
        layers = self.body.layers
        self.body.layers = nn.ModuleList()
        embedding = self.body.get_input_embeddings()
        embedding.weight = nn.Parameter(embedding.weight.clone(), requires_grad=False)
        self.body.to(self.device).norm.float()

        states, positions, attention_mask = self._typical_inputs()
        context = make_context(self.body.rotary_emb, positions, attention_mask, None, self._head_groups)
        for number, layer in enumerate(layers):
            fused = FusedLayer(layer, number)
            states = self._make_fast(fused, states, context)
            self._fused_layers.append(fused)
        del layers, layer  # They hold the whole file in memory.
        self.head = nn.Sequential(self.head.float())
        self._make_fast(self.head, self.body.norm(states))
        if uses_int8(self.device):
            self.dtype = torch.float32
        return self

    def _make_fast(self, layer: nn.Module, states: Tensor, *arguments: object) -> Tensor:
        """Give a float32 layer the device's type. `states` is a typical input, and so is what it returns."""
        if uses_int8(self.device):
            return quantize(layer, lambda: layer(states, *arguments), DECODER_SMOOTHING, keep_floats=False)
        move_weights(layer, self.device, weights_dtype(self.device))
        return states

    def _typical_inputs(self) -> tuple[Tensor, Tensor, Tensor]:
        tokens = self.tokens
        answer = tokens.encode(" ".join(calibration.CAPTIONS))
        ids = [*tokens.before_image, *tokens.after_image, *tokens.encode_prompt(PROMPT), *answer]
        positions = torch.arange(len(ids), device=self.device)[None]
        causal = positions[..., None] >= positions
        return self.embed(torch.tensor([ids], device=self.device)), positions, causal

    @property
    def _head_groups(self) -> int:
        return self.body.config.num_attention_heads // self.body.config.num_key_value_heads

    def embed(self, tokens: Tensor) -> Tensor:
        return nn.functional.pad(super().embed(tokens), (0, self._later_parts * self.width))

    def prefixes(self, features: np.ndarray, prompt: str | None = None) -> Tensor:
        """Put each image's cached tokens into the chat, giving (image, place, width).

        With no prompt, the chat stops after the image.
        """
        images = (
            torch.tensor(features, device=self.device).float().unflatten(1, (self.tokens.image_length, -1))
        )
        following = self.tokens.after_image + ([] if prompt is None else self.tokens.encode_prompt(prompt))
        before = self.embed(torch.tensor([self.tokens.before_image], dtype=torch.long, device=self.device))
        after = self.embed(torch.tensor([following], dtype=torch.long, device=self.device))
        count = len(images)
        return torch.cat([before.expand(count, -1, -1), images, after.expand(count, -1, -1)], dim=1)

    def forward(
        self, inputs: Tensor, positions: Tensor, attention_mask: Tensor, cache: Any = None, **options: Any
    ) -> Tensor:
        if self._fused_layers:
            return self._run_fused(inputs, positions, attention_mask, cache)[0]

        if self.family.attends_both_ways:
            places = torch.arange(attention_mask.shape[-1], device=self.device)
            attention_mask = attention_mask | (self._is_image(positions)[..., None] & self._is_image(places))
        if self.family.has_grid_positions:
            positions = self._grid_positions(positions.expand(inputs.shape[:2]))
        inputs, *later_parts = inputs.split(self.width, dim=-1)
        if later_parts:
            options["visual_pos_masks"] = torch.ones_like(inputs[..., 0], dtype=torch.bool)
            options["deepstack_visual_embeds"] = [part.flatten(0, 1) for part in later_parts]
        return super().forward(inputs, positions, attention_mask, cache, **options)

    def read(
        self, inputs: Tensor, positions: Tensor, attention_mask: Tensor, cache: Any
    ) -> tuple[Tensor, Tensor | None]:
        """Do as `forward` does, and also return the probe's log-odds if there is a probe."""
        if self.probe is None:
            return self(inputs, positions, attention_mask, cache), None
        states, probed = self._run_fused(inputs, positions, attention_mask, cache)
        return states, self.probe(probed)

    def _run_fused(
        self, states: Tensor, positions: Tensor, attention_mask: Tensor, cache: Any
    ) -> tuple[Tensor, list[Tensor]]:
        """Return the last states, and the outputs of the layers that the probe reads."""
        context = make_context(self.body.rotary_emb, positions, attention_mask, cache, self._head_groups)
        probed = []
        for number, layer in enumerate(self._fused_layers):
            states = layer(states, context)
            if self.probe and number in self.probe.layers:
                probed.append(states)
        return self.body.norm(states), probed

    def _is_image(self, places: Tensor) -> Tensor:
        start = len(self.tokens.before_image)
        return (places >= start) & (places < start + self.tokens.image_length)

    def _grid_positions(self, places: Tensor) -> Tensor:
        """Turn places (row, column) into Qwen's positions (3, row, column), in time, height and width."""
        start = len(self.tokens.before_image)
        side = math.isqrt(self.tokens.image_length)
        in_image = places - start
        of_image = start + torch.stack([torch.zeros_like(places), in_image // side, in_image % side])
        of_text = torch.where(places < start, places, places - self.tokens.image_length + side)
        return torch.where(self._is_image(places), of_image, of_text)

    def logits(self, states: Tensor) -> Tensor:
        return self.head(states)


def untuned_model(name: str, device: torch.device) -> LanguageModel:
    """Return a pretrained language half that is ready to write and check, from memory if it is there."""
    return load_once(_load_untuned, name, device)


def _load_untuned(name: str, device: torch.device) -> LanguageModel:
    model = LanguageModel(name, device)
    if not model.can_be_fused:
        return model.load()
    model.fuse()
    model.probe = probe_for(name, model.width, device)
    return model
