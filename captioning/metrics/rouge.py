"""ROUGE-L as the COCO evaluation defines it: best precision and best recall over the references."""

_BETA = 1.2


def rouge_l(candidate: list[str], references: list[list[str]]) -> float:
    places: dict[str, int] = {}
    for place, token in enumerate(candidate):
        places[token] = places.get(token, 0) | 1 << place
    every_place = (1 << len(candidate)) - 1
    precision = recall = 0.0
    for reference in references:
        # The bit-parallel longest common subsequence: each cleared bit is one token in common.
        row = every_place
        for token in reference:
            if token in places:
                matched = row & places[token]
                row = (row + matched) | (row - matched)
        if common := len(candidate) - (row & every_place).bit_count():
            precision = max(precision, common / len(candidate))
            recall = max(recall, common / len(reference))
    if not precision:
        return 0.0
    return (1 + _BETA**2) * precision * recall / (recall + _BETA**2 * precision)
