import pytest
import torch
from transformers import GPT2LMHeadModel

from captioning.ml.methods.beam_search import beam_search
from captioning.ml.methods.packing import build_tree, predict
from captioning.ml.methods.prefix.decoder import compact_decoder, pretrained_decoder
from captioning.ml.methods.vocabulary import WordVocabulary
from captioning.ml.registry import make_config

END = 0


def make_decoder(words):
    torch.manual_seed(1)
    decoder = compact_decoder(words, make_config("clipcap", changes={"width": 16})).eval()
    for weight in decoder.parameters():
        if weight.ndim > 1:
            torch.nn.init.normal_(weight, std=0.4)  # Large enough for context to matter.
    return decoder


def plain_chances(decoder, prefix, tokens):
    inputs = torch.cat([prefix, decoder.body.wte(torch.tensor(tokens, dtype=torch.long))])
    states = decoder.body(inputs_embeds=inputs[None], use_cache=False).last_hidden_state[0, -1]
    return (states @ decoder.body.wte.weight.T).log_softmax(dim=-1).tolist()


def plain_beam_search(decoder, prefix, width, max_tokens, never):
    beams = [([], 0.0)]
    for _ in range(max_tokens):
        grown = [beam for beam in beams if END in beam[0]]
        for tokens, total in beams:
            if END not in tokens:
                for token, chance in enumerate(plain_chances(decoder, prefix, tokens)):
                    if token not in never and (tokens or token != END):
                        grown.append(([*tokens, token], total + chance))
        beams = sorted(grown, key=lambda beam: -beam[1] / len(beam[0]))[:width]
    return [([token for token in tokens if token != END], total / len(tokens)) for tokens, total in beams]


@torch.no_grad()
@pytest.mark.parametrize(("words", "width"), [(8, 1), (8, 5), (4, 5)])
def test_beam_search_equals_a_plain_uncached_one(words, width):
    decoder = make_decoder(words)
    # Ending grows likelier with position, so that images finish at different steps.
    decoder.body.wpe.weight[:12] += torch.arange(12)[:, None] * decoder.body.wte.weight[END]
    prefixes = 2 * torch.randn(8, 3, 16)
    found = beam_search(decoder, prefixes, beams=width, max_tokens=7, end=END, never=[1])
    for prefix, beams in zip(prefixes, found, strict=True):
        expected = plain_beam_search(decoder, prefix, width, 7, never=[1])
        assert [beam.tokens for beam in beams] == [tokens for tokens, _ in expected]
        assert [beam.score for beam in beams] == pytest.approx([score for _, score in expected], abs=1e-4)
    assert len({max(len(beam.tokens) for beam in beams) for beams in found}) > 1, (
        "No image was dropped early."
    )


@torch.no_grad()
def test_packed_captions_get_the_loss_of_separate_ones(tiny_folders):
    config = make_config("clipcap", changes={"decoder": tiny_folders / "gpt2"})
    decoder, plain = (
        pretrained_decoder(config, torch.float32),
        GPT2LMHeadModel.from_pretrained(config.decoder),
    )
    images = [[[5, 6, 7], [5, 6, 8, 9], [5, 6, 7], [9]], [[0, 3]]]  # Token 0 is also what pads a row.
    prefixes = torch.randn(2, 3, 32)
    predictions = predict(decoder, prefixes, [build_tree(captions, END) for captions in images])

    expected = []
    for prefix, captions in zip(prefixes, images, strict=True):
        for caption in captions:
            inputs = torch.cat([prefix, plain.transformer.wte(torch.tensor(caption))])
            expected.append(plain(inputs_embeds=inputs[None]).logits[0, 2:])
    targets = torch.tensor([token for captions in images for each in captions for token in [*each, END]])
    torch.testing.assert_close(predictions.logits[predictions.nodes], torch.cat(expected))
    torch.testing.assert_close(
        predictions.cross_entropy(), torch.nn.functional.cross_entropy(torch.cat(expected), targets)
    )
    assert len(predictions.logits) == 7 + 3


@pytest.mark.parametrize(
    "text",
    [
        "This image includes an F/A-18 Hornet.",
        "A piece of land .",
        "Ça va, “l'été”?",
        "两辆坦克在路上。",
        "<end>",
    ],
)
def test_words_join_back_to_the_caption(text):
    vocabulary = WordVocabulary.learn([text])
    assert vocabulary.end not in vocabulary.encode(text)
    assert vocabulary.decode(vocabulary.encode(text)) == text
