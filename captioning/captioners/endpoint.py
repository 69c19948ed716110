"""`endpoint`: a vision model behind an OpenAI-compatible chat API, such as vLLM or Ollama."""

import base64
import json
import math
import time
from collections.abc import Sequence

from django.conf import settings

from captioning import http
from captioning.captioners.base import Captioner
from captioning.captioners.registry import CaptionerSpec, register
from captioning.models import Learning
from datasets.core.captions import clean_text
from datasets.core.storage import read_image
from datasets.core.suggestions import SuggestionDraft
from datasets.models import Snapshot
from datasets.snapshots.services import FrozenImage
from moco_common.errors import MocoError
from moco_common.images import rendition
from worker.context import JobContext

PROMPT = (
    "Write one caption for this image: a single sentence of {least} to {most} words. Answer with it alone."
)
MAX_REFUSED_IN_A_ROW = 5
_SIDE = 1024
_ABOUT_ONE_IMAGE = (400, 413, 415, 422)


class _Refused(MocoError):
    """The server gave no caption for this image, but may for the next."""


class EndpointCaptioner(Captioner):
    name = "endpoint"
    save_every = 10

    def __init__(self, snapshot: Snapshot, job: JobContext) -> None:
        dataset = snapshot.dataset
        self.learning = Learning.of(dataset)
        if not self.learning.endpoint_url:
            raise MocoError("The endpoint is off. Set its address on the dataset's Learning page.")
        self.url = (
            self.learning.endpoint_url.rstrip("/").removesuffix("/chat/completions") + "/chat/completions"
        )
        self.prompt = PROMPT.format(least=dataset.min_words, most=dataset.max_words)
        if dataset.guidelines:
            self.prompt += f"\n\nFollow these guidelines:\n{dataset.guidelines}"
        self.decoding = {"model": self.learning.endpoint_model, "prompt": self.prompt, "temperature": 0}
        self._free_at = 0.0
        self._refused = 0

    def version(self, image: FrozenImage) -> object:
        return [self.url, self.decoding]

    def caption(self, images: Sequence[FrozenImage], job: JobContext) -> list[list[SuggestionDraft]]:
        ranked: list[list[SuggestionDraft]] = []
        for image in images:
            job.progress(len(ranked), len(images), "Asking the endpoint")
            try:
                ranked.append([_suggestion(self._ask(image, job))])
                self._refused = 0
            except _Refused as error:
                self._refused += 1
                if self._refused >= MAX_REFUSED_IN_A_ROW:
                    raise
                job.log(f"{image.name}: {error}")
                ranked.append([])
        return ranked

    def _ask(self, image: FrozenImage, job: JobContext) -> bytes:
        jpeg = rendition(read_image(image.sha256), max_side=_SIDE, max_pixels=settings.MOCO_MAX_IMAGE_PIXELS)
        content = [
            {"type": "text", "text": self.prompt},
            {
                "type": "image_url",
                "image_url": {"url": "data:image/jpeg;base64," + base64.b64encode(jpeg).decode()},
            },
        ]
        body = {
            "model": self.learning.endpoint_model,
            "messages": [{"role": "user", "content": content}],
            "temperature": 0,
            "max_tokens": 300,
            "logprobs": True,
        }
        headers = {"Authorization": f"Bearer {key}"} if (key := self.learning.endpoint_key) else {}
        job.sleep_until(self._free_at)
        self._free_at = time.monotonic() + 60 / self.learning.endpoint_per_minute
        limit = settings.MOCO_ENDPOINT_TIME_LIMIT
        status, answer = http.send(job, "POST", self.url, json=body, headers=headers, timeout=limit)
        if status < 300:
            return answer
        cause = f"{self.url} answered {status}: {answer[:300].decode(errors='replace').strip()}"
        if status in _ABOUT_ONE_IMAGE:
            raise _Refused(cause)
        raise MocoError(f"{cause} Check the address, model and key.")


def _suggestion(answer: bytes) -> SuggestionDraft:
    try:
        choice = json.loads(answer)["choices"][0]
        text = (choice["message"]["content"] or "").rpartition("</think>")[2]
        tokens = (choice.get("logprobs") or {}).get("content") or []
        confidence = math.exp(sum(token["logprob"] for token in tokens) / len(tokens)) if tokens else None
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError) as error:
        raise MocoError("The endpoint's answer is not a chat completion. Check its address.") from error
    try:
        return SuggestionDraft(clean_text(text.strip().strip('"“”')), "endpoint", confidence)
    except MocoError as error:
        raise _Refused(f"The endpoint's answer cannot be used. {error}") from error


register(CaptionerSpec("endpoint", "Endpoint", EndpointCaptioner))
