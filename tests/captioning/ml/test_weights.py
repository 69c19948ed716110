import base64
import json

import numpy as np
import open_clip
import pytest
import torch
from PIL import Image
from safetensors.torch import save_file

from captioning.embeddings.services import encode_texts
from captioning.ml.caption_trainer import CaptionTrainer
from captioning.ml.data import Examples, TrainingData
from captioning.ml.encoders import loading
from captioning.ml.encoders.clip import ClipEncoder
from captioning.ml.encoders.image import Dinov2Encoder
from captioning.ml.encoders.joint_space import identity_space
from captioning.ml.encoders.names import DINOV2
from captioning.ml.encoders.vectors import l2_normalize
from captioning.ml.explain.gradcam import grad_cam, overlay
from captioning.ml.methods.prefix.config import PrefixConfig
from captioning.ml.model_file import load_model, save_model
from captioning.ml.registry import make_config
from captioning.ml.training.trainer import Callback
from datasets.demo.scenes import draw_scene
from moco_common.errors import MocoError
from moco_common.images import load_image

CPU = torch.device("cpu")
TINY_TEXT = {"width": 16, "heads": 1, "layers": 1}


def save_clip(folder, shape):
    """An open_clip folder with random weights."""
    folder.mkdir()
    (folder / "open_clip_config.json").write_text(json.dumps({"model_cfg": shape}))
    save_file(open_clip.CLIP(**shape).state_dict(), folder / "open_clip_model.safetensors")
    return f"clip:local-dir:{folder}"


@pytest.mark.parametrize(
    ("vision", "side"),
    [
        ({"image_size": 96, "layers": [1, 1, 1, 1], "width": 8}, 3),
        ({"image_size": 96, "layers": 2, "width": 64, "patch_size": 16}, 6),
    ],
    ids=["resnet", "transformer"],
)
def test_clip_heat_maps_depend_on_the_phrase(tmp_path, vision, side):
    torch.manual_seed(0)
    name = save_clip(tmp_path / "clip", {"embed_dim": 16, "vision_cfg": vision, "text_cfg": TINY_TEXT})
    encoder, image = ClipEncoder(name, CPU), load_image(draw_scene(1).jpeg)
    with torch.no_grad():
        for weight in encoder.model.visual.parameters():
            weight += 0.05 * torch.randn_like(weight)
    first, second = (
        grad_cam(encoder, identity_space(16), image, each) for each in encoder.encode_texts(["a", "b c"])
    )
    assert (first.shape, first.min(), first.max()) == ((side, side), 0, 1)
    assert not np.allclose(first, second)
    assert load_image(base64.b64decode(overlay(image, first))).size == image.size


def test_a_heat_map_is_brightest_where_the_thing_is(tiny_folders):
    encoder = Dinov2Encoder(str(tiny_folders / "dinov2"), CPU)
    image = Image.new("RGB", (400, 200), "grey")
    image.paste("red", (300, 0, 400, 50))
    with_it, without = encoder.encode_images([image, Image.new("RGB", (400, 200), "grey")])
    heat = grad_cam(encoder, identity_space(64), image, l2_normalize(with_it - without))
    assert np.unravel_index(heat.argmax(), heat.shape) == (0, 3)


def test_missing_weights_name_the_model(tmp_path, tiny_folders):
    with pytest.raises(MocoError, match=f"Cannot load the weights of {tmp_path}"):
        loading.image_encoder(str(tmp_path), CPU)
    with pytest.raises(MocoError, match="is a bert model, not a DINOv2"):
        loading.image_encoder(str(tiny_folders / "bert"), CPU)
    with pytest.raises(MocoError, match="open_clip has no clip:RN50x4"):
        loading.image_encoder("clip:RN50x4", CPU)
    shape = {"embed_dim": 16, "vision_cfg": {"layers": 1, "width": 64}, "text_cfg": TINY_TEXT}
    name = save_clip(tmp_path / "clip", shape)
    (tmp_path / "clip/open_clip_model.safetensors").unlink()
    with pytest.raises(MocoError, match="Cannot load the weights of clip:local-dir"):
        loading.image_encoder(name, CPU)


@pytest.mark.slow
def test_the_default_encoders_load_beside_our_datasets_package():
    texts = ["a truck on a road", "a lorry drives along a street", "a bowl of soup"]
    truck, lorry, soup = loading.text_encoder(PrefixConfig.text_encoder, CPU).encode_texts(texts)
    assert truck @ lorry > truck @ soup + 0.3
    features = loading.image_encoder(DINOV2, CPU).encode_images([load_image(draw_scene(1).jpeg)])
    assert (features.shape, features.dtype) == ((1, 768), np.float16)


@pytest.mark.slow
def test_the_paper_preset_trains_saves_loads_and_decodes(tmp_path):
    """Real GPT-2, and the real RN50x4 architecture with random weights."""
    name = save_clip(tmp_path / "clip", open_clip.get_model_config("RN50x4") | {"quick_gelu": True})
    config = make_config("mae-gso", "paper", {"encoder": name, "epochs": 1, "batch_size": 1, "max_tokens": 6})
    scenes = [draw_scene(number).jpeg for number in range(3)]
    features = loading.image_encoder(name, CPU).encode_images([load_image(scene) for scene in scenes])
    examples = Examples([digit * 64 for digit in "123"], features, [["A tank."], ["Two boats."], ["A road."]])
    data = TrainingData(
        examples.take([0, 1]), examples.take([2]), encode_texts, ["A soldier.", "A muddy field."]
    )
    trainer = CaptionTrainer(config, data, CPU, tmp_path / "checkpoint", Callback())
    constants = trainer.network.mapper.constants.clone()
    network = trainer.run()
    assert (features.shape[1], constants.shape, trainer.history.step) == (640, (40, 768), 2)
    assert not network.mapper.constants.equal(constants)
    save_model(tmp_path / "model", network, data.training)
    assert (
        load_model(tmp_path / "model", "cpu").candidates(scenes[2])[0].text
        == trainer.history.epochs[0]["samples"][0]
    )
    loading.load_once.cache_clear()
