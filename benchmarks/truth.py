"""How many first suggestions are true, by the labels of a reader who is not told where they came from.

python -m benchmarks.truth ask QUESTIONS FILE..      mixes the files of `benchmarks.suggestions --write`
python -m benchmarks.truth score LABELS FILE..       scores each file, and then all together

QUESTIONS gets a JSON line with `image` and `text` for each different sentence. The reader looks at the
picture, and adds `true` and `wrong_word`. One wrong or invented detail makes a sentence false.
"""

import argparse
import json
import random
from pathlib import Path


def read_lines(file):
    return [json.loads(line) for line in Path(file).read_text(encoding="utf-8").splitlines() if line.strip()]


def ask(file, runs):
    pairs = sorted({(row["image"], row["text"]) for rows in runs.values() for row in rows})
    random.Random(0).shuffle(pairs)
    pairs.sort(key=lambda pair: pair[0])
    lines = [json.dumps({"image": image, "text": text}) for image, text in pairs]
    Path(file).write_text("\n".join(lines) + "\n", encoding="utf-8")


def count(rows, test):
    passed = sum(map(bool, map(test, rows)))
    return f"{passed} of {len(rows)} ({passed / len(rows):.0%})" if rows else "none"


def is_wrong_word_marked(row):
    word = (row["wrong_word"] or "").lower()
    return word and any(word in row["text"][doubt["start"] : doubt["end"]].lower() for doubt in row["doubts"])


def score(name, rows):
    print(name)
    print("  True:", count(rows, lambda row: row["true"]))
    for verdict in sorted({row["verdict"] for row in rows}, reverse=True):
        print(
            f"  True, of “{verdict}”:",
            count([row for row in rows if row["verdict"] == verdict], lambda row: row["true"]),
        )
    print(
        "  False, with the wrong word underlined:",
        count([row for row in rows if not row["true"]], is_wrong_word_marked),
    )
    print(
        "  True, with any underline:", count([row for row in rows if row["true"]], lambda row: row["doubts"])
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("action", choices=["ask", "score"])
    parser.add_argument("labels")
    parser.add_argument("files", nargs="+")
    options = parser.parse_args()
    runs = {file: read_lines(file) for file in options.files}
    if options.action == "ask":
        ask(options.labels, runs)
    else:
        labels = {(row["image"], row["text"]): row for row in read_lines(options.labels)}
        runs = {
            file: [row | labels[row["image"], row["text"]] for row in rows] for file, rows in runs.items()
        }
        for file, rows in runs.items():
            score(file, rows)
        score("All", [row for rows in runs.values() for row in rows])
