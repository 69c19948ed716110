import random

import numpy as np
import pytest
from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.rouge.rouge import Rouge

from captioning.metrics import (
    METRICS,
    ReferenceIndex,
    align_results,
    bootstrap_intervals,
    diversity,
    leave_one_out,
    mean_scores,
    metric_names,
    paired_test,
    read_references,
    read_results,
    score_captions,
    score_together,
    share_copied,
    tokenize,
)
from moco_common.errors import MocoError

PUBLISHED = {
    "Bleu_1": 0.579400,
    "Bleu_2": 0.404391,
    "Bleu_3": 0.278536,
    "Bleu_4": 0.190829,
    "ROUGE_L": 0.396253,
    "CIDEr": 0.599895,
}
WORDS = ["a", "dog", "Cat", "runs", "on", "the", "grass,", "F/A-18", "isn't", "(red)", "3 1/2", "café"]


def corpus(seed, images=None):
    chance = random.Random(seed)
    words = WORDS[: chance.randint(2, len(WORDS))]

    def sentence(shortest, extra=()):
        return " ".join(
            chance.choices([*words, *extra], k=chance.randint(shortest, chance.choice([2, 12, 70])))
        )

    references = [
        [sentence(1) for _ in range(chance.randint(1, 6))] for _ in range(images or chance.randint(1, 12))
    ]
    return [sentence(0, ["unseen", "words"]) for _ in references], references


def real_corpus(real_data):
    results = read_results((real_data / "metrics/results.json").read_bytes())
    aligned = align_results(results, read_references((real_data / "metrics/references.json").read_bytes()))
    return aligned.candidates, aligned.references


@pytest.mark.parametrize("seed", range(60))
def test_random_corpora_score_as_in_pycocoevalcap(seed):
    candidates, references = corpus(seed)
    truth = {image: [" ".join(tokenize(text)) for text in texts] for image, texts in enumerate(references)}
    guess = {image: [" ".join(tokenize(text))] for image, text in enumerate(candidates)}
    expected = dict(
        zip(METRICS[:4], zip(*Bleu(4).compute_score(truth, guess, verbose=0), strict=True), strict=True)
    )
    expected |= {"ROUGE_L": Rouge().compute_score(truth, guess), "CIDEr": Cider().compute_score(truth, guess)}

    result = score_captions(candidates, references)

    for name, (overall, per_image) in expected.items():
        assert result.scores[name] == pytest.approx(overall, abs=1e-9)
        assert result.per_image[name] == pytest.approx(list(per_image), abs=1e-9)


def test_published_scores_without_java(real_data, monkeypatch):
    monkeypatch.setenv("PATH", "")
    result = score_captions(*real_corpus(real_data), METRICS)
    assert result.scores == pytest.approx(PUBLISHED, abs=1e-6)
    assert set(result.unavailable) == {"METEOR", "SPICE"}


@pytest.mark.slow
def test_published_meteor(real_data, java):
    assert score_captions(*real_corpus(real_data), ["METEOR"]).scores == pytest.approx(
        {"METEOR": 0.195255}, abs=1e-6
    )


@pytest.mark.parametrize("candidates", [["", "a cat"], ["...", ""]])
def test_an_empty_caption_scores_zero(candidates):
    result = score_captions(candidates, [["a dog", "."], ["a cat"]])
    assert {scores[0] for scores in result.per_image.values()} == {0}


def test_an_index_is_unchanged_by_use():
    candidates, references = corpus(1, images=20)
    index = ReferenceIndex(references)
    score_captions(["other new words"] * 20, references, index=index)
    assert (
        score_captions(candidates, references, index=index).scores
        == score_captions(candidates, references).scores
    )


def test_the_cider_matrix_agrees_with_the_scorer():
    candidates, references = corpus(5, images=8)
    index = ReferenceIndex(references)
    expected = score_captions(candidates, references).per_image["CIDEr"]
    found = [
        index.cider_matrix([text, *texts])[0, 1:].mean()
        for text, texts in zip(candidates, references, strict=True)
    ]
    assert found == pytest.approx(expected)


@pytest.mark.parametrize(
    ("candidates", "references", "cause"),
    [
        ([], [], "no images"),
        (["a"], [[]], "at least one"),
        (["a"], ["a"], "a list"),
        (["a", "b"], [["a"]], "2 captions for 1"),
    ],
)
def test_unusable_input_is_refused(candidates, references, cause):
    with pytest.raises(MocoError, match=cause):
        score_captions(candidates, references)


def test_metric_names_as_people_type_them():
    assert metric_names(["CIDEr-D", " bleu-4", "rouge"]) == ["Bleu_4", "ROUGE_L", "CIDEr"]
    with pytest.raises(MocoError, match="not a metric"):
        metric_names(["clipscore"])


def test_a_subset_scores_as_those_images_alone():
    candidates, references = corpus(2, images=20)
    subset = score_captions(candidates, references).subset(range(7))
    assert subset.scores["Bleu_2"] == pytest.approx(
        score_captions(candidates[:7], references[:7]).scores["Bleu_2"]
    )


def test_intervals_are_seeded_and_agree_with_the_standard_error():
    result = score_captions(*corpus(0, images=300))
    intervals = bootstrap_intervals(result)
    assert intervals == bootstrap_intervals(result) != bootstrap_intervals(result, seed=1)
    assert all(low < result.scores[name] < high for name, (low, high) in intervals.items())
    low, high = intervals["ROUGE_L"]
    assert high - low == pytest.approx(2 * 1.96 * np.std(result.per_image["ROUGE_L"]) / 300**0.5, rel=0.1)


def test_the_paired_test_tells_a_real_difference_from_none():
    candidates, references = corpus(0, images=60)
    weak = score_captions(candidates, references)
    strong = score_captions([texts[0] for texts in references], references)
    real = paired_test(strong, weak)["CIDEr"]
    assert real.p_value < 0.01
    assert 0 < real.low < real.difference < real.high
    assert paired_test(weak, weak)["CIDEr"].p_value == 1
    assert paired_test(strong.subset([0, 1, 2]), weak.subset([0, 1, 2]))["CIDEr"].p_value > 0.2
    with pytest.raises(MocoError, match="same images"):
        paired_test(strong.subset([0]), weak)


def test_human_scores_leave_each_reference_out():
    result = mean_scores(score_together(leave_one_out([["a b", "a b"], ["c d", "e f"], ["alone"]])))
    assert result.per_image["ROUGE_L"] == [1, 0]
    assert leave_one_out([["alone"]]) == []


def test_diversity_and_copying():
    captions = ["A red car.", "a red car", "a blue car", ""]
    assert diversity(captions) == pytest.approx(
        {
            "distinct_captions": 3 / 4,
            "distinct_1": 4 / 9,
            "distinct_2": 4 / 6,
            "vocabulary": 4,
            "mean_length": 9 / 4,
        }
    )
    assert share_copied(captions, ["a RED car!", "."]) == 0.5


@pytest.mark.parametrize(
    ("near", "far", "references"),
    [
        ("白い犬が公園を走る。", "赤い車が止まる。", ["白い犬が草の上を走っている。", "公園に犬がいる。"]),
        ("كلب أبيض يركض.", "سيارة حمراء.", ["كلب أبيض يركض، في الحديقة", "كلب في الحديقة."]),
    ],
)
def test_text_in_other_scripts_is_split_into_parts_that_can_match(near, far, references):
    def bleu(text):
        return score_captions([text], [references], ["Bleu_1"]).scores["Bleu_1"]

    assert bleu(near) > 0.6 > bleu(far)
