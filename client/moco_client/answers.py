"""The main keys of the server's answers. The server's page `/api/v1/docs/` lists them all."""

from typing import Any, Literal, NotRequired, TypedDict


class Job(TypedDict):
    id: int
    title: str
    status: Literal["queued", "running", "done", "failed", "cancelled"]
    stage: str
    done: int
    total: int
    result: dict[str, Any]
    error: str


class ImportReport(TypedDict):
    images_added: int
    captions_added: int
    problems: list[dict[str, Any]]
    notes: list[str]


class Caption(TypedDict):
    id: int
    text: str
    status: str
    origin: str
    author: str | None
    version: int


class Image(TypedDict):
    id: int
    name: str
    split: str
    width: int
    height: int
    captions: list[Caption]
    labels: NotRequired[list[dict[str, Any]]]
    tags: NotRequired[list[str]]
    metadata: NotRequired[dict[str, str]]
    suggestions: NotRequired[list[dict[str, Any]]]


class Model(TypedDict):
    id: int
    name: str
    method: str
    settings: dict[str, Any]
    best_epoch: dict[str, Any] | None


class Evaluation(TypedDict):
    id: int
    label: str
    split: str
    scores: dict[str, float]
    intervals: dict[str, list[float]]
    result: dict[str, Any]
