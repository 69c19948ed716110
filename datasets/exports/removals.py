"""What an export kept from leaving, in words, for its card, its page and its command."""

from collections.abc import Mapping
from typing import Any


def removal_lines(removed: Mapping[str, Any]) -> list[str]:
    """`removed` is what `Contents.removed` returns. An export from an earlier release has nothing there."""
    lines = []
    if columns := removed.get("columns"):
        lines.append(f"Removed from the metadata, as positions: {_counted(columns)}.")
    if kinds := removed.get("from_images"):
        lines.append(f"Removed from the image files: {_counted(kinds)}.")
    if count := removed.get("images_with_hidden_regions"):
        lines.append(f"Images in which regions are filled with black for privacy: {count:,}.")
    return lines


def _counted(images: Mapping[str, int]) -> str:
    return ", ".join(
        f"{name} ({count:,} {'image' if count == 1 else 'images'})" for name, count in sorted(images.items())
    )
