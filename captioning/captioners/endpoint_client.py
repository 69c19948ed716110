"""Asks a vision model behind an OpenAI-compatible chat API, such as vLLM or Ollama, about an image."""

import base64
import json
import math
import time
from typing import NamedTuple

from django.conf import settings

from captioning import http
from captioning.ml.errors import ModelUnavailable
from captioning.ml.reasoning import without_reasoning
from captioning.models import Learning
from datasets.core.redactions import hidden_regions
from datasets.core.storage import read_image
from datasets.snapshots.services import FrozenImage
from moco_common import __version__
from moco_common.errors import MocoError
from moco_common.images import rendition
from moco_common.redaction import hidden_in_rendition
from worker.context import JobContext

OPTIONS = {"temperature": 0, "max_tokens": 300, "logprobs": True}
ENDPOINT_OFF = "The endpoint is off. Set its address on the dataset's Suggestions page."
PARAGRAPH_OPTIONS = {**OPTIONS, "max_tokens": 800}
MAX_REFUSED_IN_A_ROW = 5
_SIDE = 1024
_ABOUT_ONE_IMAGE = (400, 413, 415, 422)

_last_asked: dict[str, float] = {}  # by address, since a writer and a checker share its limit


class Refused(MocoError):
    """The server gave no usable answer for this image, but may for the next."""


class Reply(NamedTuple):
    text: str
    confidence: float | None


class Endpoint:
    def __init__(self, learning: Learning) -> None:
        if not learning.endpoint_url:
            raise MocoError(ENDPOINT_OFF)
        self.learning = learning
        self.url = learning.endpoint_url.rstrip("/").removesuffix("/chat/completions") + "/chat/completions"
        options = {
            **(PARAGRAPH_OPTIONS if learning.dataset.has_paragraphs else OPTIONS),
            **learning.endpoint_options,
        }
        self.options = {name: value for name, value in options.items() if value is not None}
        self._refused = 0

    def note_outcome(self, image: FrozenImage, refusal: Refused | None, job: JobContext) -> None:
        """Log a refusal. Several in a row mean that the endpoint is of no use."""
        self._refused = self._refused + 1 if refusal else 0
        if self._refused >= MAX_REFUSED_IN_A_ROW:
            raise ModelUnavailable(str(refusal)) from refusal
        if refusal:
            job.log(f"{image.name}: {refusal}")

    def ask(self, image: FrozenImage, prompt: str, job: JobContext) -> Reply:
        """Raise Refused for a fault that may be this image's alone, and ModelUnavailable for any other."""
        jpeg = rendition(read_image(image.sha256), max_side=_SIDE, max_pixels=settings.MOCO_MAX_IMAGE_PIXELS)
        jpeg = hidden_in_rendition(
            jpeg, hidden_regions(self.learning.dataset_id, image.sha256), max_side=_SIDE
        )
        picture = {"url": "data:image/jpeg;base64," + base64.b64encode(jpeg).decode()}
        content = [{"type": "text", "text": prompt}, {"type": "image_url", "image_url": picture}]
        status, answer = self._send([{"role": "user", "content": content}], job)
        if status < 300:
            return _reply(answer)
        cause = f"{self.url} answered {status}: {answer[:300].decode(errors='replace').strip()}"
        if status not in _ABOUT_ONE_IMAGE:
            raise ModelUnavailable(f"{cause} Check the address, model and key.")
        if self._drop_refused_option(cause, job):
            return self.ask(image, prompt, job)
        raise Refused(cause)

    def _send(self, messages: list[dict[str, object]], job: JobContext) -> http.Answer:
        body = {**self.options, "model": self.learning.endpoint_model, "messages": messages}
        headers = {"Authorization": f"Bearer {key}"} if (key := self.learning.endpoint_key) else {}
        headers["User-Agent"] = f"MOCO-Studio/{__version__}"
        if self.url in _last_asked:
            job.sleep_until(_last_asked[self.url] + 60 / self.learning.endpoint_per_minute)
        _last_asked[self.url] = time.monotonic()
        limit = settings.MOCO_ENDPOINT_TIME_LIMIT
        try:
            return http.send(job, "POST", self.url, json=body, headers=headers, timeout=limit)
        except MocoError as error:
            raise ModelUnavailable(str(error)) from error

    def _drop_refused_option(self, cause: str, job: JobContext) -> bool:
        """Stop sending a default option that the refusal names. Returns whether there was one."""
        for name in OPTIONS:
            if name in cause and name in self.options and name not in self.learning.endpoint_options:
                value = self.options.pop(name)
                if name == "max_tokens" and "max_completion_tokens" in cause:
                    self.options.setdefault("max_completion_tokens", value)
                job.log(f"{cause} Trying without {name}.")
                return True
        return False


def _reply(answer: bytes) -> Reply:
    try:
        choice = json.loads(answer)["choices"][0]
        content = choice["message"].get("content") or ""
        if isinstance(content, list):
            content = "".join(part["text"] for part in content if part["type"] == "text")
        text = without_reasoning(content)
        tokens = (choice.get("logprobs") or {}).get("content") or []
        confidence = math.exp(sum(token["logprob"] for token in tokens) / len(tokens)) if tokens else None
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError) as error:
        raise ModelUnavailable(
            "The endpoint's answer is not a chat completion. Check its address."
        ) from error
    if choice.get("finish_reason") == "length":
        raise Refused(
            "The endpoint ran out of tokens before it ended its answer, as a thinking model may. Raise "
            "max_tokens in its options on the Suggestions page, or turn its thinking off there."
        )
    if choice.get("finish_reason") == "content_filter" or choice["message"].get("refusal"):
        raise Refused("The endpoint declined to describe the image.")
    return Reply(text.strip(), confidence)
