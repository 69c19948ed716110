import numpy as np
import pytest
import torch

from captioning.ml.encoders.loading import image_encoder
from captioning.ml.methods.vlm.config import PROMPT
from captioning.ml.methods.vlm.language_model import LanguageModel
from captioning.ml.methods.vlm.next_words import WordPredictor
from captioning.ml.methods.vlm.sampling import sample_captions
from captioning.ml.retrieval.candidates import has_loop
from datasets.demo.scenes import draw_scene
from moco_common.errors import MocoError
from moco_common.images import load_image
from tests.tiny_vlm import SENTENCES

CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def model(tiny_vlm_folders):
    return LanguageModel(str(tiny_vlm_folders / "smolvlm"), CPU)


@pytest.fixture(scope="module")
def tokens(tiny_vlm_folders):
    pictures = [load_image(draw_scene(number).jpeg) for number in range(3)]
    return image_encoder(str(tiny_vlm_folders / "smolvlm"), CPU).encode_images(pictures)


def test_cached_tokens_give_the_logits_of_the_whole_model(model, tiny_vlm_folders):
    import transformers

    folder, picture = tiny_vlm_folders / "smolvlm", load_image(draw_scene(0).jpeg)
    whole = transformers.AutoModelForImageTextToText.from_pretrained(folder, dtype=torch.float32)
    turn = {"role": "user", "content": [{"type": "image"}, {"type": "text", "text": PROMPT}]}
    text = model.processor.apply_chat_template([turn], add_generation_prompt=True)
    ids = model.processor(text=text, images=[picture], return_tensors="pt")["input_ids"]
    encoder = image_encoder(str(folder), CPU)
    expected = whole(input_ids=ids, pixel_values=encoder.pixels(picture)[None, None]).logits[0, -1]
    prefix = model.prefixes(encoder.encode_images([picture]), PROMPT)
    causal = torch.ones(1, ids.shape[1], ids.shape[1], dtype=torch.bool).tril()
    ours = model.logits(model(prefix, torch.arange(ids.shape[1])[None], causal))[0, -1]
    assert ours.tolist() == pytest.approx(expected.tolist(), abs=0.01)


def test_an_images_samples_do_not_depend_on_its_batch(model, tokens):
    def sample(rows):
        return sample_captions(model, model.prefixes(rows, PROMPT), count=12, max_tokens=20)

    together, alone = sample(tokens), [sample(row[None])[0] for row in tokens]
    assert [[each.text for each in own] for own in together] == [[each.text for each in own] for own in alone]
    assert len({each.text for each in together[0]} & set(SENTENCES)) > 1
    assert together[0][0].confidence == pytest.approx(alone[0][0].confidence, abs=1e-4)


def test_a_sentence_that_is_cut_off_is_dropped(model, tokens):
    assert sample_captions(model, model.prefixes(tokens[:1], PROMPT), count=5, max_tokens=3) == [[]]


def test_steering_words_come_into_the_samples(model, tokens):
    for word in ("tractor", "kite"):
        prefix, steering = model.prefixes(tokens[:1], PROMPT), model.first_tokens(f"the {word}")
        (found,) = sample_captions(model, prefix, count=7, max_tokens=20, steering=steering)
        assert sum(word in each.text for each in found) > len(found) / 2


def test_next_words_are_the_same_typed_retyped_or_replayed(model, tokens):
    predictor = WordPredictor(model, tokens[0], PROMPT)
    replayed = predictor.along(SENTENCES)
    for text in ("", "A heron", "A heron flies over", "A", "A kite flies", "A heron"):
        words = predictor.after(text)
        assert np.allclose([words[word] for word in replayed[text]], list(replayed[text].values()), atol=1e-4)
    assert set(list(words)[:2]) == {"stands", "flies"}


def test_a_caption_that_spells_a_special_token_is_text(model):
    ids = model.encode("A <image> and <end_of_utterance>")
    assert not {model.end, *model.suppressed_tokens} & set(ids)
    assert model.decode(ids) == "A <image> and <end_of_utterance>"


def test_another_kind_of_model_cannot_be_tuned(tiny_vlm_folders):
    with pytest.raises(MocoError, match="Only SmolVLM and Idefics3"):
        LanguageModel(str(tiny_vlm_folders / "llava"), CPU)


@pytest.mark.parametrize(
    ("text", "loops"),
    [
        ("A road road road.", True),
        ("A car on a road and a car on a road and a car.", True),
        ("A man in a red shirt and a man in a blue shirt.", False),
        ("A very very tall tree.", False),
    ],
)
def test_loops_are_told_from_honest_repeats(text, loops):
    assert has_loop(text) == loops
