"""Toy vision-language models. The two that write have learned a few sentences, whatever the image shows."""

from captioning.ml.methods.vlm.config import PROMPT
from datasets.demo.scenes import draw_scene
from moco_common.images import load_image

SENTENCES = [
    "A heron stands by the water.",
    "A heron flies over a barn.",
    "A tractor pulls a trailer.",
    "A kite flies over a field.",
]
_TEMPLATE = (
    "{% for message in messages %}User:{% for part in message['content'] %}"
    "{{ part['text'] if part['type'] == 'text' else '<image>' }}{% endfor %}<end_of_utterance>{% endfor %}"
    "Assistant:"
)
_SPECIAL = ["<pad>", "<image>", "<fake_token_around_image>", "<global-img>", "<end_of_utterance>"]
SHAPE = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 1, "num_attention_heads": 2}


def save_vision_language_models(root):
    """Save `smolvlm`, `llava` and `siglip` in folders below `root`."""
    import torch
    import transformers as hf

    torch.set_num_threads(1)
    torch.manual_seed(0)
    tokenizer = tiny_tokenizer(_SPECIAL, "<end_of_utterance>")
    ids = {"pad_token_id": 0, "bos_token_id": 0, "eos_token_id": 4, "vocab_size": len(tokenizer)}
    text, vision = {**SHAPE, **ids}, {**SHAPE, "image_size": 32, "patch_size": 8}
    resizer = hf.SiglipImageProcessor(size={"height": 32, "width": 32})

    siglip = hf.SiglipModel(hf.SiglipConfig(text_config=text, vision_config=vision))
    for part in (siglip, tokenizer, resizer):
        part.save_pretrained(root / "siglip")

    llama = {**text, "model_type": "llama"}
    config = hf.Idefics3Config(
        text_config=llama, vision_config=vision, image_token_id=1, scale_factor=2, pad_token_id=0
    )
    one_tile = hf.Idefics3ImageProcessor(max_image_size={"longest_edge": 32}, do_image_splitting=False)
    processor = hf.Idefics3Processor(one_tile, tokenizer, image_seq_len=4, chat_template=_TEMPLATE)
    save_trained(hf.Idefics3ForConditionalGeneration(config), processor, root / "smolvlm")

    vision = {**vision, "model_type": "clip_vision_model"}
    config = hf.LlavaConfig(
        text_config=llama, vision_config=vision, image_token_index=1, vision_feature_layer=-1
    )
    processor = hf.LlavaProcessor(resizer, tokenizer, 8, "default", _TEMPLATE, num_additional_image_tokens=1)
    save_trained(hf.LlavaForConditionalGeneration(config), processor, root / "llava")
    return root


def tiny_tokenizer(special, end, **options):
    import tokenizers
    import transformers

    pieces = tokenizers.ByteLevelBPETokenizer()
    texts = [f"User: {PROMPT} Assistant: {each}" for each in SENTENCES]
    pieces.train_from_iterator(texts, min_frequency=1, special_tokens=special, show_progress=False)
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=pieces._tokenizer, pad_token="<pad>", eos_token=end, **options
    )


def save_trained(model, processor, folder, steps=120):
    import torch

    from captioning.ml.encoders.chat import Chat

    processor.save_pretrained(folder)
    model.config.save_pretrained(folder)
    chat = Chat(str(folder), model.config)
    pictures = [load_image(draw_scene(number).jpeg).resize((chat.side, chat.side)) for number in range(4)]
    opening = PROMPT + chat.after_prompt + ("" if chat.after_prompt[-1].isspace() else " ")
    endings = [opening + each + processor.tokenizer.eos_token for each in SENTENCES]
    batch = chat.processor(
        text=[chat.before_prompt + ending for ending in endings] * len(pictures),
        images=[[picture] for picture in pictures for _ in SENTENCES],
        padding=True,
        padding_side="right",
        return_tensors="pt",
    )
    optimizer = torch.optim.Adam(model.parameters(), 0.01)
    for _ in range(steps):
        optimizer.zero_grad()
        model(**batch, labels=batch["input_ids"].where(batch["attention_mask"] > 0, -100)).loss.backward()
        optimizer.step()
    model.generation_config.eos_token_id = processor.tokenizer.eos_token_id
    model.to(torch.bfloat16).save_pretrained(folder)  # as the real ones are
