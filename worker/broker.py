"""Mends kombu's transports: the embedded one against half-written messages, and Redis against outages."""

import time
import uuid
from pathlib import Path
from typing import Any

from kombu.transport import filesystem, redis, virtual
from kombu.utils import cached_property
from kombu.utils.json import dumps


class Channel(filesystem.Channel):
    def _folder(self, name: str) -> Path:
        folder = Path(self.transport_options["folder"]) / name
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    @cached_property
    def data_folder_in(self) -> str:
        return str(self._folder("messages"))

    @cached_property
    def control_folder(self) -> Path:
        return self._folder("control")

    def _put(self, queue: str, payload: Any, **kwargs: Any) -> None:  # type: ignore[override]
        # kombu writes in place, and a worker that reads the file before it is whole dies.
        name = f"{time.time_ns()}_{uuid.uuid4().hex}.{queue}.msg"
        draft = self._folder("drafts") / name
        draft.write_text(dumps(payload))
        draft.replace(Path(self.data_folder_in) / name)


class Transport(filesystem.Transport):
    Channel = Channel


class RedisQoS(redis.QoS):
    def ack(self, delivery_tag: str) -> None:
        # If Redis is down, kombu would count the message against the worker's only prefetch slot for ever.
        try:
            super().ack(delivery_tag)
        finally:
            virtual.QoS.ack(self, delivery_tag)
