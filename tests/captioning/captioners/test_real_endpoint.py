"""The endpoint against `transformers serve`, with the real SmolVLM."""

import json
from pathlib import Path

import pytest
from huggingface_hub import snapshot_download

from captioning.embeddings.weights import SMALL_FILES, WEIGHTS
from captioning.ml.encoders.names import SMOLVLM
from captioning.models import Learning
from datasets.models import Dataset, Suggestion
from tests.services import transformers_server
from worker.models import Job

pytestmark = pytest.mark.slow


@pytest.fixture
def one_tile_model(tmp_path):
    """SmolVLM with image splitting off, since a CPU would take a minute for its 17 tiles."""
    source = Path(snapshot_download(SMOLVLM, allow_patterns=SMALL_FILES + WEIGHTS, ignore_patterns=["*/*"]))
    (folder := tmp_path / "model").mkdir()
    for file in source.iterdir():
        if file.name == "preprocessor_config.json":
            settings = json.loads(file.read_bytes()) | {"do_image_splitting": False}
            (folder / file.name).write_text(json.dumps(settings))
        else:
            (folder / file.name).symlink_to(file)
    return str(folder)


def test_a_real_server_describes_the_image_and_a_cut_answer_is_not_stored(one_tile_model, moco, tmp_path):
    from sklearn.datasets import load_sample_images

    flower = next(name for name in load_sample_images().filenames if "flower" in name)
    moco("import", "photos", flower)
    dataset = Dataset.objects.get()
    with transformers_server(tmp_path, one_tile_model) as url:
        Learning.change(dataset, endpoint_url=f"{url}/v1", endpoint_model=one_tile_model)
        Learning.change(dataset, endpoint_options={"max_tokens": 2})
        moco("precaption", "photos", "--model=endpoint")
        assert not Suggestion.objects.exists()
        assert "ran out of tokens" in Job.objects.latest("id").log

        Learning.change(dataset, endpoint_options={})
        moco("precaption", "photos", "--model=endpoint")
    assert "flower" in Suggestion.objects.get(model="endpoint").text.lower()
