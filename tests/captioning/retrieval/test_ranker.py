import numpy as np
import pytest

from captioning.metrics import ReferenceIndex
from captioning.retrieval.candidates import NO_NEIGHBOURS, Offer, Pool, Source
from captioning.retrieval.confidence import Outcome, fit_shift, sigmoid, truth_log_odds
from captioning.retrieval.descriptions import pretrained_share
from captioning.retrieval.ranker import Ranker
from datasets.models.suggestions import PASSING_CONFIDENCE
from tests.checks import check_of
from tests.photos import bags_of_words


def pool_of(borrowed, generated, closeness=0.0):
    offers = [Offer(text, Source.NEIGHBOURS, text) for text in borrowed]
    offers += [Offer(text, Source.VLM, text) for text in generated]
    vectors = bags_of_words([*borrowed, *generated])
    return Pool(NO_NEIGHBOURS._replace(closeness=closeness), offers, vectors, *np.zeros((3, len(offers))))


def order(ranker, pool, said=(), has_passed=None):
    everyone = np.ones(len(pool.offers), dtype=bool)
    return ranker.choose(pool, 0.8 * everyone, everyone if has_passed is None else has_passed, 5, said)


@pytest.mark.parametrize("right", [Source.NEIGHBOURS, Source.VLM])
def test_the_ranker_comes_to_trust_the_source_that_is_right(right):
    truths = [f"field{n} with{n} barn{n} trees{n}" for n in range(60)]
    pairs = [([text], [f"some{n} other{n} odd{n} thing{n}"]) for n, text in enumerate(truths)]
    pools = [pool_of(*(pair if right == Source.NEIGHBOURS else pair[::-1])) for pair in pairs]
    captions = [[text] for text in truths]
    assert pools[0].offers[order(Ranker(), pools[0])[0]].source == Source.VLM
    ranker = Ranker.fit(pools, captions, ReferenceIndex(captions))
    best, worst = order(ranker, pools[0])
    assert pools[0].offers[best].source == right
    assert (ranker.generated_share > 0.5) == (right == Source.VLM)
    # Style never puts a sentence that failed before one that passed.
    assert order(ranker, pools[0], has_passed=np.arange(2) == worst) == [worst, best]


def test_a_borrowed_sentence_does_not_pass_for_an_image_unlike_the_fitted_ones():
    def at(closeness):
        pool = pool_of(["a field with a barn"], ["two people wave"], closeness)
        pool.checks = list(map(check_of, pool.texts))
        return pool

    captions = [["a field with a barn"]] * 40
    ranker = Ranker.fit(list(map(at, np.linspace(0.6, 0.9, 40))), captions, ReferenceIndex(captions))
    usual, unlike = (sigmoid(truth_log_odds(pool, ranker.is_unfamiliar(pool))) for pool in (at(0.6), at(0.4)))
    assert usual[0] > PASSING_CONFIDENCE > unlike[0] and usual[1] == unlike[1]


def test_a_long_record_sets_confidence_and_a_short_one_only_nudges_it():
    half_kept = [Outcome(2.0, True), Outcome(2.0, False)]
    assert 2 + fit_shift(half_kept * 500) == pytest.approx(0, abs=0.05)
    assert -0.5 < fit_shift(half_kept) < 0


def test_suggestions_avoid_each_other_and_what_is_already_said():
    pool = pool_of([], ["a red truck on a muddy road", "a red truck on a muddy track", "two people wave"])
    pool.samples_agree[:] = [1.0, 0.9, 0.5]
    assert order(Ranker(), pool) == [0, 2, 1]
    assert order(Ranker(), pool, list(bags_of_words(["a red truck on a muddy road"])))[0] == 2


@pytest.mark.parametrize(("informed", "share"), [("features", 0), ("joint", 1)])
def test_descriptions_are_scored_in_the_space_that_finds_their_images(informed, share):
    random = np.random.default_rng(0)
    captions = [[f"thing{n % 9} place{n % 10}"] for n in range(90)]
    vectors = {name: random.normal(size=(90, 64)) for name in ("features", "joint")}
    vectors[informed] = bags_of_words([own[0] for own in captions])
    assert pretrained_share(*vectors.values(), captions, bags_of_words, bags_of_words, (0, 1)) == share
