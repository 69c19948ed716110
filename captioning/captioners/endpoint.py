"""`endpoint`: a vision model behind an OpenAI-compatible chat API, such as vLLM or Ollama."""

import base64
import json
import math
import re
import time
from collections.abc import Sequence

from django.conf import settings

from captioning import http
from captioning.captioners.base import Captioner
from captioning.captioners.registry import CaptionerSpec, register
from captioning.models import Learning
from datasets.core.captions import clean_text
from datasets.core.redactions import hidden_regions
from datasets.core.storage import read_image
from datasets.core.suggestions import SuggestionDraft
from datasets.models import Snapshot
from datasets.snapshots.services import FrozenImage
from moco_common import __version__
from moco_common.errors import MocoError
from moco_common.images import rendition
from moco_common.redaction import hidden_in_rendition
from worker.context import JobContext

PROMPT = (
    "Write one caption for this image: a single sentence of {least} to {most} words. Answer with it alone."
)
OPTIONS = {"temperature": 0, "max_tokens": 300, "logprobs": True}
MAX_REFUSED_IN_A_ROW = 5
# Where a server leaves a thinking model's reasoning in its answer, these stand around it.
_REASONING = re.compile(
    r"^.*(?:</think(?:ing)?>|\[/THINK]|◁/think▷)|(?:<think(?:ing)?>|\[THINK]|◁think▷).*", re.DOTALL
)
_SIDE = 1024
_ABOUT_ONE_IMAGE = (400, 413, 415, 422)


class _Refused(MocoError):
    """The server gave no caption for this image, but may for the next."""


class EndpointCaptioner(Captioner):
    name = "endpoint"
    save_every = 10
    runs_alone = True

    def __init__(self, snapshot: Snapshot, job: JobContext) -> None:
        dataset = snapshot.dataset
        self.learning = Learning.of(dataset)
        if not self.learning.endpoint_url:
            raise MocoError("The endpoint is off. Set its address on the dataset's Suggestions page.")
        self.url = (
            self.learning.endpoint_url.rstrip("/").removesuffix("/chat/completions") + "/chat/completions"
        )
        self.prompt = PROMPT.format(least=dataset.min_words, most=dataset.max_words)
        if dataset.guidelines:
            self.prompt += f"\n\nFollow these guidelines:\n{dataset.guidelines}"
        options = {**OPTIONS, **self.learning.endpoint_options}
        self.options = {name: value for name, value in options.items() if value is not None}
        self.decoding = {"model": self.learning.endpoint_model, "prompt": self.prompt, **self.options}
        self._dataset_id = dataset.pk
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
        jpeg = hidden_in_rendition(jpeg, hidden_regions(self._dataset_id, image.sha256), max_side=_SIDE)
        content = [
            {"type": "text", "text": self.prompt},
            {
                "type": "image_url",
                "image_url": {"url": "data:image/jpeg;base64," + base64.b64encode(jpeg).decode()},
            },
        ]
        body = {
            **self.options,
            "model": self.learning.endpoint_model,
            "messages": [{"role": "user", "content": content}],
        }
        headers = {"Authorization": f"Bearer {key}"} if (key := self.learning.endpoint_key) else {}
        headers["User-Agent"] = f"MOCO-Studio/{__version__}"
        job.sleep_until(self._free_at)
        self._free_at = time.monotonic() + 60 / self.learning.endpoint_per_minute
        limit = settings.MOCO_ENDPOINT_TIME_LIMIT
        status, answer = http.send(job, "POST", self.url, json=body, headers=headers, timeout=limit)
        if status < 300:
            return answer
        cause = f"{self.url} answered {status}: {answer[:300].decode(errors='replace').strip()}"
        if status in _ABOUT_ONE_IMAGE:
            if self._drop_refused_option(cause, job):
                return self._ask(image, job)
            raise _Refused(cause)
        raise MocoError(f"{cause} Check the address, model and key.")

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


def _suggestion(answer: bytes) -> SuggestionDraft:
    try:
        choice = json.loads(answer)["choices"][0]
        content, finish_reason = choice["message"].get("content") or "", choice.get("finish_reason")
        if isinstance(content, list):
            content = "".join(part["text"] for part in content if part["type"] == "text")
        text = _REASONING.sub("", content)
        tokens = (choice.get("logprobs") or {}).get("content") or []
        confidence = math.exp(sum(token["logprob"] for token in tokens) / len(tokens)) if tokens else None
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError) as error:
        raise MocoError("The endpoint's answer is not a chat completion. Check its address.") from error
    if finish_reason == "length":
        raise _Refused(
            "The endpoint ran out of tokens before it ended its answer, as a thinking model may. Raise "
            "max_tokens in its options on the Suggestions page, or turn its thinking off there."
        )
    if finish_reason == "content_filter" or choice["message"].get("refusal"):
        raise _Refused("The endpoint declined to describe the image.")
    try:
        return SuggestionDraft(clean_text(text.strip().strip('"“”')), "endpoint", confidence)
    except MocoError as error:
        raise _Refused(f"The endpoint's answer cannot be used. {error}") from error


register(CaptionerSpec("endpoint", "Endpoint", EndpointCaptioner))
