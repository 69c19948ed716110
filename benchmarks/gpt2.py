"""Beam search against batched `transformers.generate`, and training against a plain loop, in the same run.

Both have the paper's shape: a 640-d vector, the 8-layer mapper, a prefix of 40, frozen GPT-2, five captions
an image, batches of 40. Both sides have the same weights and precision. Vectors and captions are random, so
no captions share their first words.

python -m benchmarks.gpt2 [--device cuda] [--precision float32] [--images 16] [--batch-size 40] [--repeats 2]
"""

import argparse
import copy
import time
from collections.abc import Callable

import numpy as np
import torch
from torch.nn.utils.rnn import pad_sequence
from transformers import GPT2LMHeadModel
from transformers.pytorch_utils import Conv1D

from captioning.ml.devices import pick_device, training_attention
from captioning.ml.encoders.joint_space import identity_space
from captioning.ml.encoders.vectors import l2_normalize
from captioning.ml.methods.beam_search import beam_search
from captioning.ml.methods.packing import PackedSample, build_tree
from captioning.ml.methods.prefix.model import PrefixModel
from captioning.ml.registry import make_config

SIZE, CAPTIONS_AN_IMAGE, NEW_TOKENS = 640, 5, 14


def seconds(work: Callable[[], object], device: torch.device, repeats: int) -> float:
    """The fastest of `repeats`."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        if device.type != "cpu":
            torch.accelerator.synchronize(device)
        times.append(time.perf_counter() - start)
    return min(times)


def report(task: str, count: int, unit_name: str, ours: float, theirs: float, rival: str) -> None:
    print(
        f"{task}: {count / ours:.2f} {unit_name}/s; {rival}: {count / theirs:.2f}; {theirs / ours:.2f} times"
    )


@torch.no_grad()
def compare_search(network: PrefixModel, plain: GPT2LMHeadModel, images: int, repeats: int) -> None:
    """Neither side may end a caption, so both write the same number of tokens."""
    device, end = network.device, network.vocabulary.end
    prefixes = network.eval().mapper(torch.randn(images, SIZE, device=device))

    def ours(prefixes: torch.Tensor, tokens: int) -> None:
        beam_search(network.decoder, prefixes, beams=5, max_tokens=tokens, end=end, never=[end])

    def theirs(prefixes: torch.Tensor, tokens: int) -> None:
        mask = torch.ones(prefixes.shape[:2], dtype=torch.long, device=device)
        lengths = {"min_new_tokens": tokens, "max_new_tokens": tokens}
        plain.generate(inputs_embeds=prefixes, attention_mask=mask, num_beams=5, pad_token_id=end, **lengths)

    def timed(search: Callable[[torch.Tensor, int], None]) -> float:
        search(prefixes[:1], 2)  # warm-up
        return seconds(lambda: search(prefixes, NEW_TOKENS), device, repeats)

    with network.autocast():
        report("Beam 5", images, "images", timed(ours), timed(theirs), "transformers.generate")


def compare_training(network: PrefixModel, plain: GPT2LMHeadModel, batch_size: int, repeats: int) -> None:
    device, end, random = network.device, network.vocabulary.end, np.random.default_rng(0)
    vectors = l2_normalize(random.normal(size=(batch_size // CAPTIONS_AN_IMAGE, SIZE)))
    captions = [
        [random.integers(end, size=random.integers(8, 19)).tolist() for _ in range(CAPTIONS_AN_IMAGE)]
        for _ in vectors
    ]
    mapper = copy.deepcopy(network.train().mapper)

    def ours(images: int) -> torch.Tensor:
        samples = [PackedSample(vectors[row], build_tree(captions[row], end)) for row in range(images)]
        with training_attention(device):
            return network.loss(samples)[0]

    def theirs(images: int) -> torch.Tensor:
        """A prefix for every caption, padding to the batch's longest, and logits at every position."""
        rows = [torch.tensor([*caption, end]) for each in captions[:images] for caption in each]
        targets = pad_sequence(rows, batch_first=True, padding_value=-100).to(device)
        inputs = torch.from_numpy(vectors[:images].repeat(CAPTIONS_AN_IMAGE, axis=0)).to(device)
        with network.autocast():
            prefixes = mapper(inputs * SIZE**0.5)
            embedded = torch.cat([prefixes, plain.transformer.wte(targets.clamp(min=0)).float()], dim=1)
            logits = plain(inputs_embeds=embedded.float(), use_cache=False).logits[
                :, prefixes.shape[1] - 1 : -1
            ]
            return torch.nn.functional.cross_entropy(logits.flatten(0, 1), targets.flatten())

    def timed(loss_of: Callable[[int], torch.Tensor], learner: torch.nn.Module) -> tuple[float, float]:
        optimizer = torch.optim.AdamW(learner.parameters(), lr=2e-5, fused=True)

        def step(images: int) -> float:
            optimizer.zero_grad()
            (loss := loss_of(images)).backward()
            torch.nn.utils.clip_grad_norm_(learner.parameters(), 1.0)
            optimizer.step()
            return loss.item()

        first_loss = step(1)  # also the warm-up
        return first_loss, seconds(lambda: step(len(vectors)), device, repeats)

    (our_loss, our_time), (their_loss, their_time) = timed(ours, network.mapper), timed(theirs, mapper)
    report("Training", len(vectors) * CAPTIONS_AN_IMAGE, "captions", our_time, their_time, "a plain loop")
    print(f"First loss: {our_loss:.3f}; the plain loop's: {their_loss:.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--precision", choices=["mixed", "float32"], default="mixed")
    parser.add_argument("--images", type=int, default=16, help="searched at once")
    parser.add_argument("--batch-size", type=int, default=40, help="captions in a training step")
    parser.add_argument("--repeats", type=int, default=2)
    options = parser.parse_args()

    torch.manual_seed(0)
    config, device = (
        make_config("clipcap", "paper", {"precision": options.precision}),
        pick_device(options.device),
    )
    network = PrefixModel(config, device, identity_space(SIZE), None, [])
    plain = GPT2LMHeadModel.from_pretrained(config.decoder).eval().requires_grad_(False).to(device)
    for module in (plain.transformer.wte, *(each for each in plain.modules() if isinstance(each, Conv1D))):
        module.to(network.dtype)  # as ours are, so that the rival pays for no conversions either
    print(f"{device}, {network.dtype}, {torch.get_num_threads()} threads")
    compare_search(network, plain, options.images, options.repeats)
    compare_training(network, plain, options.batch_size, options.repeats)


if __name__ == "__main__":
    main()
