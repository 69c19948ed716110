import json

import pytest

from datasets.models import Suggestion


@pytest.mark.slow
def test_the_detector_counts_what_is_in_a_real_photo(real_data, moco, tmp_path):
    photos = real_data / "coco"
    instances = json.loads(next((photos / "annotations").glob("instances*")).read_text())
    names = {each["id"]: each["name"] for each in instances["categories"]}
    largest = max(
        instances["annotations"], key=lambda each: each["area"] * (names[each["category_id"]] == "person")
    )
    moco("import", "photo", photos / "val2017" / f"{largest['image_id']:012}.jpg")
    moco("precaption", "photo", "--model=detector")
    text, model = Suggestion.objects.values_list("text", "model").first()
    assert model == "detector" and text.startswith("This image includes ")
    assert "person" in text or "people" in text
