from dataclasses import replace

import numpy as np
import pytest

from captioning.metrics import ReferenceIndex
from captioning.ml.retrieval.candidates import FEATURES, Pool, Source
from captioning.ml.retrieval.descriptions import pretrained_share
from captioning.ml.retrieval.gallery import Neighbours
from captioning.ml.retrieval.ranker import MIN_PREFILL_CONFIDENCE, Ranker
from tests.photos import bags_of_words

NOBODY = Neighbours(np.zeros(0, int), np.zeros(0))


def pool_of(borrowed, generated):
    texts, sources = (
        [*borrowed, *generated],
        [Source.NEIGHBOURS] * len(borrowed) + [Source.VLM] * len(generated),
    )
    features = np.zeros((len(texts), len(FEATURES)))
    features[len(borrowed) :, FEATURES.index("from vlm")] = 1
    return Pool(texts, sources, features, bags_of_words(texts), NOBODY)


@pytest.mark.parametrize("right", [Source.NEIGHBOURS, Source.VLM])
def test_the_ranker_comes_to_trust_the_source_that_is_right(right):
    truths = [f"field{n} with{n} barn{n} trees{n}" for n in range(60)]
    pairs = [([text], [f"some{n} other{n} thing{n}"]) for n, text in enumerate(truths)]
    pools = [pool_of(*(pair if right == Source.NEIGHBOURS else pair[::-1])) for pair in pairs]
    captions = [[text] for text in truths]
    assert pools[0].sources[Ranker().choose(pools[0], 1)[0]] == Source.VLM
    ranker = Ranker.fit(pools, captions, ReferenceIndex(captions), bags_of_words)
    best, worst = ranker.choose(pools[0], 5)
    assert pools[0].sources[best] == right
    assert ranker.confidences(pools[0])[best] > 0.6 > 0.4 > ranker.confidences(pools[0])[worst]
    assert (ranker.generated_share > 0.5) == (right == Source.VLM)


def test_a_borrowed_sentence_is_doubtful_for_an_image_unlike_the_fitted_ones():
    def at(closeness):
        pool = pool_of(["a field with a barn"], ["two people wave"])
        return replace(pool, neighbours=NOBODY._replace(closeness=closeness))

    captions = [["a field with a barn"]] * 40
    pools = [at(each) for each in np.linspace(0.6, 0.9, 40)]
    ranker = Ranker.fit(pools, captions, ReferenceIndex(captions), bags_of_words)
    usual, unlike = ranker.confidences(at(0.6)), ranker.confidences(at(0.4))
    assert usual[0] > 0.6 > MIN_PREFILL_CONFIDENCE > unlike[0] and usual[1] == unlike[1]


def test_suggestions_avoid_each_other_and_what_is_already_said():
    pool = pool_of([], ["a red truck on a muddy road", "a red truck on a muddy track", "two people wave"])
    pool.features[:, FEATURES.index("samples agree")] = [1.0, 0.9, 0.5]
    assert Ranker().choose(pool, 3) == [0, 2, 1]
    assert Ranker().choose(pool, 1, list(bags_of_words(["a red truck on a muddy road"]))) == [2]


@pytest.mark.parametrize(("informed", "share"), [("features", 0), ("joint", 1)])
def test_descriptions_are_scored_in_the_space_that_finds_their_images(informed, share):
    random = np.random.default_rng(0)
    captions = [[f"thing{n % 9} place{n % 10}"] for n in range(90)]
    vectors = {name: random.normal(size=(90, 64)) for name in ("features", "joint")}
    vectors[informed] = bags_of_words([own[0] for own in captions])
    assert pretrained_share(*vectors.values(), captions, bags_of_words, bags_of_words, (0, 1)) == share
