"""Each family of vision-language model at toy size, with its real architecture and processor."""

from tests.tiny_vlm import SHAPE, save_trained, tiny_tokenizer

_IDS = {"pad_token_id": 0, "bos_token_id": None, "eos_token_id": 1}
_TEXT = {**SHAPE, **_IDS, "num_hidden_layers": 2, "num_key_value_heads": 1, "initializer_range": 0.2}
_VISION = {**SHAPE, "image_size": 32, "patch_size": 8, "initializer_range": 0.2}


def _template(image, opening="<|im_start|>", closing="<|im_end|>", answer="assistant\n"):
    parts = f"{{{{ part['text'] if part['type'] == 'text' else '{image}' }}}}"
    turn = f"{opening}user\n{{% for part in messages[0]['content'] %}}{parts}{{% endfor %}}{closing}\n"
    return f"{turn}{opening}{{{{ {answer!r} }}}}"


def _tokens(*special, **named):
    return tiny_tokenizer(["<pad>", "<|im_end|>", "<|im_start|>", *special], "<|im_end|>", **named)


def _qwen(kind, answer="assistant\n"):
    import transformers as hf

    tokenizer = _tokens(
        "<|image_pad|>", "<|vision_start|>", "<|vision_end|>", "<|video_pad|>", "<think>", "</think>"
    )
    rope = {"rope_type": "default", "rope_theta": 100.0, "mrope_section": [4, 2, 2]}
    text = {**_TEXT, "vocab_size": len(tokenizer), "rope_parameters": rope}
    vision = {"depth": 2, "num_heads": 2, "hidden_size": 32, "patch_size": 16, "initializer_range": 0.2}
    if kind == "Qwen2VL":
        vision["embed_dim"] = 32
    else:
        vision |= {"intermediate_size": 32, "out_hidden_size": 32}
    if kind == "Qwen2_5_VL":
        vision |= {"window_size": 32, "fullatt_block_indexes": [1]}
    if kind == "Qwen3VL":
        vision |= {"deepstack_visual_indexes": [0], "num_position_embeddings": 16}
        text["head_dim"] = 16
    ids = {"image_token_id": 3, "vision_start_token_id": 4, "vision_end_token_id": 5, "video_token_id": 6}
    config = getattr(hf, f"{kind}Config")(text_config=text, vision_config=vision, **ids)
    processor = getattr(hf, f"{kind}Processor")(
        image_processor=hf.Qwen2VLImageProcessor(
            patch_size=16, size={"shortest_edge": 32**2, "longest_edge": 96**2}
        ),
        tokenizer=tokenizer,
        video_processor=hf.Qwen3VLVideoProcessor() if kind == "Qwen3VL" else hf.Qwen2VLVideoProcessor(),
        chat_template=_template("<|vision_start|><|image_pad|><|vision_end|>", answer=answer),
    )
    return config, processor


def _gemma3():
    import transformers as hf

    marks = {
        "boi_token": "<start_of_image>",
        "eoi_token": "<end_of_image>",
        "image_token": "<image_soft_token>",
    }
    tokenizer = _tokens(*marks.values(), extra_special_tokens=marks)
    layers = {"head_dim": 16, "layer_types": ["sliding_attention", "full_attention"], "sliding_window": 1024}
    config = hf.Gemma3Config(
        text_config={**_TEXT, **layers, "vocab_size": len(tokenizer)},
        vision_config=_VISION,
        mm_tokens_per_image=4,
        boi_token_index=3,
        eoi_token_index=4,
        image_token_index=5,
    )
    resizer = hf.Gemma3ImageProcessor(size={"height": 32, "width": 32})
    template = _template("<start_of_image>", answer="model\n")
    return config, hf.Gemma3Processor(resizer, tokenizer, chat_template=template, image_seq_length=4)


def _llava_onevision():
    import transformers as hf

    tokenizer = _tokens("<image>", "<video>")
    grids = {"image_grid_pinpoints": [[32, 32], [64, 64]]}
    config = hf.LlavaOnevisionConfig(
        text_config={**_TEXT, "model_type": "qwen2", "vocab_size": len(tokenizer)},
        vision_config={**_VISION, "model_type": "siglip_vision_model"},
        image_token_index=3,
        video_token_index=4,
        **grids,
    )
    processor = hf.LlavaOnevisionProcessor(
        image_processor=hf.LlavaOnevisionImageProcessor(size={"height": 32, "width": 32}, **grids),
        tokenizer=tokenizer,
        video_processor=hf.LlavaOnevisionVideoProcessor(),
        num_image_tokens=16,
        vision_feature_select_strategy="full",
        chat_template=_template("<image>\\n"),
    )
    return config, processor


def _internvl():
    import transformers as hf

    marks = {
        "start_image_token": "<img>",
        "end_image_token": "</img>",
        "context_image_token": "<IMG_CONTEXT>",
        "video_token": "<video>",
    }
    tokenizer = _tokens(*marks.values(), extra_special_tokens=marks)
    config = hf.InternVLConfig(
        text_config={**_TEXT, "model_type": "qwen2", "vocab_size": len(tokenizer)},
        vision_config=_VISION,
        image_token_id=5,
        image_seq_length=4,
    )
    processor = hf.InternVLProcessor(
        image_processor=hf.GotOcr2ImageProcessor(size={"height": 32, "width": 32}),
        tokenizer=tokenizer,
        video_processor=hf.InternVLVideoProcessor(),
        image_seq_length=4,
        chat_template=_template("<IMG_CONTEXT>\\n"),
    )
    return config, processor


def _smolvlm(kind):
    import transformers as hf

    marks = {
        "image_token": "<image>",
        "fake_image_token": "<fake_token_around_image>",
        "global_image_token": "<global-img>",
    }
    tokenizer = _tokens(*marks.values(), extra_special_tokens=marks)
    text = {**_TEXT, "model_type": "llama", "vocab_size": len(tokenizer)}
    config = getattr(hf, f"{kind}Config")(
        text_config=text, vision_config=_VISION, image_token_id=3, scale_factor=2, pad_token_id=0
    )
    parts = {"image_processor": getattr(hf, f"{kind}ImageProcessor")(max_image_size={"longest_edge": 32})}
    if kind == "SmolVLM":
        parts["video_processor"] = hf.SmolVLMVideoProcessor()
    template = _template("<image>", answer="Assistant:")
    return config, getattr(hf, f"{kind}Processor")(
        **parts, tokenizer=tokenizer, image_seq_len=4, chat_template=template
    )


BUILDERS = {
    "idefics3": lambda: _smolvlm("Idefics3"),
    "smolvlm": lambda: _smolvlm("SmolVLM"),
    "qwen2_vl": lambda: _qwen("Qwen2VL"),
    "qwen2_5_vl": lambda: _qwen("Qwen2_5_VL"),
    "qwen3_vl": lambda: _qwen("Qwen3VL"),
    "thinking": lambda: _qwen("Qwen3VL", answer="assistant\n<think>\n"),
    "gemma3": _gemma3,
    "llava_onevision": _llava_onevision,
    "internvl": _internvl,
}


def save_family(kind, folder, *, can_write=False):
    """Save a model with random weights, or one that has learned a few sentences. Return its name."""
    import torch
    import transformers as hf

    torch.manual_seed(0)
    config, processor = BUILDERS[kind]()
    model = hf.AutoModelForImageTextToText.from_config(config)
    with torch.no_grad():
        for weight in model.parameters():
            weight += 0.05 * torch.randn_like(weight)  # Some start at zero, and would hide the image.
    if can_write:
        save_trained(model, processor, folder, steps=50)
    else:
        model.save_pretrained(folder)
        processor.save_pretrained(folder)
    return str(folder)
