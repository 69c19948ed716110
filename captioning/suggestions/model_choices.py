"""A few vision-language models to choose from, and which workers have the memory for each."""

from typing import NamedTuple

from captioning.ml.encoders.names import SMOLVLM
from worker.models import Worker, heartbeat_cutoff

WORKING_BYTES = 2e9  # for the other encoders and a small batch


class ModelChoice(NamedTuple):
    name: str
    weights: float  # how many
    licence: str
    note: str
    has_integer_form: bool = False  # as a Llama has on a CPU

    @property
    def gpu_bytes(self) -> float:
        return 2 * self.weights + WORKING_BYTES

    @property
    def cpu_bytes(self) -> float:
        # Integers are made from the 16-bit file, which is in memory meanwhile. Other models run in float32.
        return (3 if self.has_integer_form else 4) * self.weights + WORKING_BYTES


CHOICES = [
    ModelChoice(SMOLVLM, 0.51e9, "Apache 2.0", "The default, and the only one that was measured.", True),
    ModelChoice(
        "HuggingFaceTB/SmolVLM2-2.2B-Instruct", 2.2e9, "Apache 2.0", "A larger one of its family.", True
    ),
    ModelChoice("Qwen/Qwen3-VL-4B-Instruct", 4.4e9, "Apache 2.0", "It writes many languages."),
    ModelChoice(
        "google/gemma-3-4b-it", 4.3e9, "Gemma terms", "It writes many languages, and needs HF_TOKEN."
    ),
    ModelChoice("Qwen/Qwen3-VL-8B-Instruct", 8.8e9, "Apache 2.0", "For a card with 24 GB or more."),
]


def choices_with_fit() -> list[tuple[ModelChoice, str]]:
    """Pair each model with a word on whether it fits the workers that write suggestions now."""
    workers = list(Worker.objects.filter(queue="models", heartbeat_at__gt=heartbeat_cutoff(), memory__gt=0))
    return [(choice, _fit(choice, workers)) for choice in CHOICES]


def _fit(choice: ModelChoice, workers: list[Worker]) -> str:
    if not workers:
        return "No worker is running"
    fitting = [
        worker
        for worker in workers
        if worker.memory >= (choice.cpu_bytes if worker.is_cpu else choice.gpu_bytes)
    ]
    if len(fitting) < len(workers):
        return f"Fits {len(fitting)} of {len(workers)} workers" if fitting else "Too large"
    is_slow = choice.name != SMOLVLM and any(worker.is_cpu for worker in workers)
    return "Fits, but is slow on a CPU" if is_slow else "Fits"
