"""Loads exports as their readers would, and prints their counts. It runs in the loaders' own environment."""

import contextlib
import json
import re
import sys
from pathlib import Path

import mlcroissant

counts = {}
for folder in Path(sys.argv[1]).iterdir():
    with contextlib.chdir(folder):
        described = mlcroissant.Dataset(folder / "croissant.json")
        records = [
            record for each in described.metadata.record_sets for record in described.records(each.uuid)
        ]
        counts[folder.name] = {"records": len(records)}
        if call := re.search(
            r"```python\n(from datasets.*)```", (folder / "README.md").read_text(), re.DOTALL
        ):
            exec(call[1], names := {})
            for split, rows in names["data"].items():
                counts[folder.name][split] = [[*row["image"].size, len(row["captions"])] for row in rows]
print(json.dumps(counts))
