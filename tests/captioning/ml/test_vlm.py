import numpy as np
import pytest
import torch

from captioning.ml.encoders.loading import image_encoder
from captioning.ml.methods.vlm.checker import QUESTION, check_sentences
from captioning.ml.methods.vlm.config import PROMPT
from captioning.ml.methods.vlm.language_model import LanguageModel
from captioning.ml.methods.vlm.next_words import WordPredictor
from captioning.ml.methods.vlm.sampling import Request, sample_captions
from datasets.demo.scenes import draw_scene
from moco_common.errors import MocoError
from moco_common.images import load_image
from tests.tiny_vlm import SENTENCES

CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def model(tiny_vlm_folders):
    return LanguageModel(str(tiny_vlm_folders / "smolvlm"), CPU).load()


@pytest.fixture(scope="module")
def tokens(tiny_vlm_folders):
    pictures = [load_image(draw_scene(number).jpeg) for number in range(3)]
    return image_encoder(str(tiny_vlm_folders / "smolvlm"), CPU).encode_images(pictures)


def sample(model, tokens, count, **options):
    requests = [Request(PROMPT, is_greedy=True), *[Request(PROMPT)] * count]
    written = sample_captions(model, tokens, [requests] * len(tokens), **{"max_tokens": 20, **options})
    return [[caption for caption in own if caption] for own in written]


def plain_logits(model, features, ids):
    """The logits after the image and after each of these tokens, with no tree and no cache."""
    prefix = model.prefixes(features[None])
    inputs = torch.cat([prefix, model.embed(torch.tensor([ids]))], dim=1)
    return model.logits(model.body(inputs_embeds=inputs).last_hidden_state)[0, prefix.shape[1] - 1 :]


def test_an_images_samples_do_not_depend_on_its_batch(model, tokens):
    together, alone = sample(model, tokens, 12), [sample(model, row[None], 12)[0] for row in tokens]
    assert [[each.text for each in own] for own in together] == [[each.text for each in own] for own in alone]
    assert len({each.text for each in together[0]} & set(SENTENCES)) > 1
    assert together[0][0].confidence == pytest.approx(alone[0][0].confidence, abs=1e-4)


def test_prompts_that_share_an_image_do_not_see_each_other(model, tokens):
    requests = [
        [
            Request(PROMPT, "A tractor", True),
            Request("Write.", "A kite", True),
            Request(PROMPT, "A heron flies", True),
        ],
        [Request("Caption this.", "A kite flies", True)] * 3,
    ]
    written = sample_captions(model, tokens[:2], requests, max_tokens=20)
    for features, own_requests, captions in zip(tokens, requests, written, strict=False):
        for request, caption in zip(own_requests, captions, strict=True):
            ids = model.tokens.encode_prompt(request.prompt) + model.tokens.encode(request.opening)
            start = len(ids)
            while (token := int(plain_logits(model, features, ids)[-1].argmax())) != model.tokens.end:
                ids.append(token)
            assert caption.text == model.tokens.decode(ids[start:])


def test_a_sentence_that_is_cut_off_is_dropped(model, tokens):
    assert sample(model, tokens[:1], 5, max_tokens=3) == [[]]


def test_steering_words_come_into_the_samples(model, tokens):
    for word in ("tractor", "kite"):
        (found,) = sample(model, tokens[:1], 7, steering=model.tokens.first_tokens(f"the {word}"))
        assert sum(word in each.text for each in found) > len(found) / 2


def test_checks_in_one_pass_equal_questions_asked_one_by_one(model, tokens):
    sentences = [SENTENCES[:3], ["A <image> kite."], ["The"]]
    yes, no = model.tokens.encode("Yes")[0], model.tokens.encode("No")[0]
    for features, own, checks in zip(
        tokens, sentences, check_sentences(model, tokens, sentences), strict=True
    ):
        for text, check in zip(own, checks, strict=True):
            logits = plain_logits(
                model, features, model.tokens.encode_prompt(QUESTION.format(text.rstrip(".")))
            )[-1]
            assert check.log_odds == pytest.approx(float(logits[yes] - logits[no]), abs=1e-3)

    (check,) = check_sentences(model, tokens[:1], [["A heron"]])[0]
    ids = model.tokens.encode_prompt(PROMPT) + model.tokens.encode("A heron")
    expected = plain_logits(model, tokens[0], ids)[-2].log_softmax(dim=0)[ids[-1]]
    assert check.words[0][:3] == (2, 7, pytest.approx(float(expected), abs=1e-2))


def test_next_words_are_the_same_typed_retyped_or_replayed(model, tokens):
    predictor = WordPredictor(model, tokens[0], PROMPT)
    replayed = predictor.along(SENTENCES)
    for text in ("", "A heron", "A heron flies over", "A", "A kite flies", "A heron"):
        words = predictor.after(text)
        assert np.allclose([words[word] for word in replayed[text]], list(replayed[text].values()), atol=1e-4)
    assert set(list(words)[:2]) == {"stands", "flies"}


def test_a_caption_that_spells_a_special_token_is_text(model):
    ids = model.tokens.encode("A <image> and <end_of_utterance>")
    assert not {model.tokens.end, *model.tokens.suppressed_tokens} & set(ids)
    assert model.tokens.decode(ids) == "A <image> and <end_of_utterance>"


def test_another_kind_of_model_cannot_be_tuned(tiny_vlm_folders):
    with pytest.raises(MocoError, match="Only a SmolVLM"):
        LanguageModel(str(tiny_vlm_folders / "llava"), CPU)
