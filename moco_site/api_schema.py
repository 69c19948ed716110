"""The API's OpenAPI description."""

from typing import Any

from drf_spectacular.openapi import AutoSchema

ERROR_RESPONSES = {
    "400": "The input cannot be used. `detail` says why.",
    "401": "No valid token or login.",
    "403": "Your role does not allow this.",
    "404": "It does not exist, or is not shared with you.",
    "503": "The database is busy. Send the request again.",
}
CONFLICT = "Another change came first. `current` is the stored text, and `yours` the refused one."


TITLES = {"worker": "Jobs", "drf_spectacular": "Schema", "browse": "Datasets and images"}


class TopicSchema(AutoSchema):
    """Groups routes by the topic that their code is in, and lists each with its first sentence."""

    def get_summary(self) -> str:
        return (self.get_description() or "").partition(". ")[0].rstrip(".")

    def get_tags(self) -> list[str]:
        app, topic, *_ = type(self.view).__module__.split(".")
        return [TITLES.get(app) or TITLES.get(topic) or topic.capitalize()]


def add_error_responses(result: dict[str, Any], **_: Any) -> dict[str, Any]:
    body = {"application/json": {"schema": {"type": "object", "properties": {"detail": {"type": "string"}}}}}
    for path, operations in result["paths"].items():
        changes_a_caption = path.endswith(("/submit/", "/amend/")) or "/captions/{" in path
        errors = ERROR_RESPONSES | ({"409": CONFLICT} if changes_a_caption else {})
        if path.endswith("/guidelines/read/"):
            errors["409"] = "The guidelines have changed since you read them."
        for operation in operations.values():
            operation["responses"] |= {
                code: {"description": why, "content": body} for code, why in errors.items()
            }
    return result
