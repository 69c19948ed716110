"""Adds the error responses to the API's OpenAPI description."""

from typing import Any

ERROR_RESPONSES = {
    "400": "The input cannot be used. `detail`, or a list for each field, says why.",
    "401": "No valid token or login.",
    "403": "Your role does not allow this.",
    "404": "It does not exist, or is not shared with you.",
}
CONFLICT = "Another change came first. `current` is the stored text, and `yours` the refused one."


def add_error_responses(result: dict[str, Any], **_: Any) -> dict[str, Any]:
    body = {"application/json": {"schema": {"type": "object", "properties": {"detail": {"type": "string"}}}}}
    for path, operations in result["paths"].items():
        errors = ERROR_RESPONSES | ({"409": CONFLICT} if path.endswith(("/submit/", "/amend/")) else {})
        for operation in operations.values():
            operation["responses"] |= {
                code: {"description": why, "content": body} for code, why in errors.items()
            }
    return result
