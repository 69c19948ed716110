"""Every export, unpacked, is searched for a planted position and a planted pattern."""

import io
import json
import re
import zipfile

import numpy as np
import pyarrow.parquet
import pytest
import tifffile
from django.urls import reverse

from datasets.deletion.services import purge_image
from datasets.exports.options import FORMATS
from datasets.models import Suggestion
from datasets.privacy.services import set_redactions
from datasets.snapshots.services import take_snapshot
from moco_common.deep_images import TIFF_MARKS
from moco_common.errors import MocoError
from moco_common.images import load_image, looks_like_image
from tests.datasets.privacy.planted import BOX, LATITUDE, LONGITUDE, TRACES, all_kinds, has_pattern

FILES = all_kinds()


@pytest.fixture
def planted(dataset, load):
    rows = [
        f'{name},A grey wall with a sign.,{LATITUDE},{LONGITUDE},"{LATITUDE}, {LONGITUDE}",7'
        for name in FILES
    ]
    table = "\n".join(["file,caption,latitude,lon,where,flight", *rows])
    assert load(FILES | {"table.csv": table}, into=dataset.slug)["problems"] == []
    for image in dataset.images.all():
        image.labels.create(name="wall", xmin=0, ymin=0, xmax=90, ymax=60)
        Suggestion.objects.create(image=image, rank=0, text="A wall.", model="blip")
    take_snapshot(dataset=dataset)
    return dataset


def unpacked(path):
    """The content of every file, and of every cell of a Parquet table."""
    contents = []
    with zipfile.ZipFile(path) as archive:
        for name in archive.namelist():
            if name.endswith(".parquet"):
                for row in pyarrow.parquet.read_table(io.BytesIO(archive.read(name))).to_pylist():
                    contents += [row.pop("image")["bytes"], json.dumps(row).encode()]
            else:
                contents.append(archive.read(name))
    return contents


def has_position(contents):
    return any(trace in content for content in contents for trace in TRACES)


def pictures_in(data):
    """The picture, and whatever thumbnails and further pages can be found in its file."""
    yield (picture := load_image(data))
    for start in re.finditer(b"\xff\xd8\xff", data[1:]):
        try:
            yield load_image(data[start.start() + 1 :])
        except MocoError:
            continue
    if data.startswith(TIFF_MARKS):
        assert len(tifffile.TiffFile(io.BytesIO(data)).pages) == 1
    assert b"thmb" not in data and picture.size == (96, 64)


def export(moco, dataset, out, format_name, *flags):
    with_images = [] if format_name == "coco-results" else ["--with-images"]
    result = moco("export", dataset.slug, out, "--format", format_name, "--snapshot=1", *with_images, *flags)
    contents = unpacked(out)
    images = [content for content in contents if looks_like_image(content[:32])]
    assert len(images) == (len(FILES) if with_images else 0)
    return result, contents, images


def test_no_format_lets_a_position_or_a_hidden_pattern_out(planted, moco, reviewer, tmp_path):
    for format_name in FORMATS:
        _, contents, images = export(moco, planted, tmp_path / "plain.zip", format_name)
        assert not has_position(contents), format_name
        assert all(has_pattern(load_image(data)) for data in images)

    for image in planted.images.all():
        set_redactions(image=image, user=reviewer, boxes=[BOX])
    for format_name in FORMATS:
        result, contents, images = export(moco, planted, tmp_path / "hidden.zip", format_name)
        assert not has_position(contents), format_name
        assert result["removed"]["images_with_hidden_regions"] == len(images)
        for data in images:
            picture, *others = pictures_in(data)
            assert not any(map(has_pattern, [picture, *others])), format_name
            assert np.asarray(picture)[10:30, 18:46].max() < 12 and np.asarray(picture)[40:].min() > 100


def test_positions_stay_only_on_request_and_regions_even_then_do_not(planted, moco, reviewer, tmp_path):
    _, contents, images = export(moco, planted, tmp_path / "a.zip", "coco", "--no-strip-location")
    assert sorted(images) == sorted(FILES.values()) and has_position(set(contents) - set(images))
    for image in planted.images.all():
        set_redactions(image=image, user=reviewer, boxes=[BOX])
    _, _, images = export(moco, planted, tmp_path / "b.zip", "coco", "--no-strip-location")
    assert not any(has_pattern(picture) for data in images for picture in pictures_in(data))
    [bands] = [
        values
        for data in images
        if data.startswith(TIFF_MARKS) and (values := tifffile.imread(io.BytesIO(data))).shape[2] == 4
    ]
    assert bands.dtype == np.uint16 and not bands[8:32, 16:48].any()


def test_a_later_twin_keeps_the_regions_of_a_purged_image(dataset, load, moco, reviewer, tmp_path):
    name, data = next(iter(FILES.items()))
    load({name: data}, into=dataset.slug)
    first = dataset.images.get()
    set_redactions(image=first, user=reviewer, boxes=[BOX])
    load({f"copy-{name}": data, "table.csv": f"file,caption\ncopy-{name},A grey wall."}, into=dataset.slug)
    purge_image(image=first)
    moco("export", dataset.slug, tmp_path / "out.zip", "--with-images")
    [picture] = [content for content in unpacked(tmp_path / "out.zip") if looks_like_image(content[:32])]
    assert not has_pattern(load_image(picture))


def test_an_export_lists_what_it_removed_and_keeps_other_columns(planted, moco, tmp_path):
    removed = moco("export", planted.slug, tmp_path / "out", "--with-images")["removed"]
    assert removed["columns"] == dict.fromkeys(["latitude", "lon", "where"], 9)
    assert (removed["from_images"]["GPS data"], removed["from_images"]["GeoTIFF positions"]) == (7, 1)
    assert json.loads((tmp_path / "out/manifest.json").read_bytes())["removed"] == removed
    assert "latitude (9 images)" in (tmp_path / "out/README.md").read_text()
    [image, *_] = json.loads((tmp_path / "out/annotations/captions_unassigned.json").read_bytes())["images"]
    assert image["metadata"] == {"flight": "7"}


@pytest.mark.also_on_postgres
def test_the_page_and_the_api_strip_by_default_and_withhold_an_outdated_zip(planted, admin, signed_in):
    client = signed_in(admin)
    page = reverse("export", args=[planted.slug])
    client.post(page, {"format": "coco", "splits": "unassigned", "with_images": "on"})
    client.post(reverse("api-exports", args=[planted.slug]), {"with_images": True})
    shown = client.get(page)
    assert "GPS data (7 images)" in shown.text
    links = [reverse("api-export-download", args=[row["job"].pk]) for row in shown.context["exports"]]
    assert len(links) == 2
    for link in links:
        assert not has_position(unpacked(io.BytesIO(client.get(link).getvalue())))

    set_redactions(image=planted.images.first(), user=admin, boxes=[BOX])
    assert "hidden regions have changed" in client.get(links[0]).json()["detail"]
    assert ">Download<" not in client.get(page).text
