"""File formats: bytes to plain records and back. Nothing here imports Django."""
