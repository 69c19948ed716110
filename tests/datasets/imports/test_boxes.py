"""Boxes land where they were drawn. The test's picture is 40 x 20."""

import io

import pytest
from PIL import Image as Picture
from PIL import ImageOps

from datasets.models import Label
from tests.datasets.files import messages


def instances(size, bbox):
    return {
        "images": [{"id": 1, "file_name": "a.jpg", "width": size[0], "height": size[1]}],
        "annotations": [{"id": 1, "image_id": 1, "category_id": 1, "bbox": bbox}],
        "categories": [{"id": 1, "name": "van"}],
    }


CORNERS = "<xmin>20</xmin><ymin>10</ymin><xmax>60</xmax><ymax>30</ymax>"
TWICE_THE_SIZE = {
    "i.json": instances((80, 40), [20, 10, 40, 20]),
    "a.xml": "<annotation><size><width>80</width><height>40</height></size>"
    f"<object><name>van</name><bndbox>{CORNERS}</bndbox></object></annotation>",
    "c.xml": '<annotations><image name="a.jpg" width="80" height="40">'
    '<box label="van" xtl="20" ytl="10" xbr="60" ybr="30"/></image></annotations>',
    "a.json": {
        "shapes": [{"label": "van", "points": [[20, 10], [60, 30]]}],
        "imagePath": "a.jpg",
        "imageWidth": 80,
        "imageHeight": 40,
    },
    "t.csv": "filename,width,height,class,xmin,ymin,xmax,ymax\na.jpg,80,40,van,20,10,60,30",
    "m.csv": "label_name,bbox_x,bbox_y,bbox_width,bbox_height,image_name,image_width,image_height\n"
    "van,20,10,40,20,a.jpg,80,40",
}


@pytest.mark.parametrize("name", TWICE_THE_SIZE)
def test_boxes_from_a_larger_copy_are_scaled_and_reported(load, name):
    result = load({"a.jpg": 0, name: TWICE_THE_SIZE[name]})
    assert Label.objects.get().box == [10, 5, 30, 15]
    assert "scaled" in messages(result)


def test_boxes_that_waited_for_their_image_are_scaled_too(load):
    load({"i.json": TWICE_THE_SIZE["i.json"]})
    load({"a.jpg": 0})
    assert Label.objects.get().box == [10, 5, 30, 15]


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
def test_boxes_on_the_stored_pixels_turn_with_the_image(load, orientation):
    stored = Picture.new("L", (40, 20))
    stored.paste(255, (2, 3, 12, 8))
    stored.getexif()[274] = orientation
    stored.save(file := io.BytesIO(), "JPEG", exif=stored.getexif())
    load({"a.jpg": file.getvalue()})
    result = load({"i.json": instances((40, 20), [2, 3, 10, 5])})
    assert Label.objects.get().box == list(ImageOps.exif_transpose(stored).getbbox())
    assert "turned" in messages(result)


@pytest.mark.parametrize("size", [(20, 40), (64, 64)])
def test_boxes_from_a_copy_of_another_shape_are_left_out(load, size):
    result = load({"a.jpg": 0, "i.json": instances(size, [2, 3, 10, 5])})
    assert (Label.objects.get().name, Label.objects.get().box) == ("van", None)
    assert "left out" in messages(result)


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("x,y,width,height", "10,5,20,10"),
        ("x0,y0,x1,y1", "10,5,30,15"),
        ("x0,y0,w,h", "10,5,20,10"),
        ("left,top,w,h,width,height", "10,5,20,10,40,20"),
        ("xywh", '"[10, 5, 20, 10]"'),
        ("x_center,y_center,w,h", "0.5,0.5,0.5,0.5"),
        ("xmin,ymin,xmax,ymax,width,height", "10,5,30,15,20,10"),
        ("xmin,ymin,xmax,ymax,width,height", "10,5,30,15,0,0"),
    ],
)
def test_a_table_gives_a_box_by_its_corner_or_centre_and_its_size(load, header, row):
    assert load({"a.jpg": 0, "t.csv": f"file,class,{header}\na.jpg,van,{row}"})["problems"] == []
    assert Label.objects.get().box == [10, 5, 30, 15]


def test_a_bbox_column_is_read_only_if_it_cannot_be_two_corners(load):
    assert "Not taken: “bbox”" in messages(
        load(
            {"a.jpg": 0, "t.json": [{"image": "a.jpg", "label": "van", "bbox": [1, 2, 9, 9]}]}, into="unsure"
        )
    )
    load({"a.jpg": 0, "t.json": [{"image": "a.jpg", "label": "van", "bbox": [20, 2, 9, 9]}]})
    assert [label.box for label in Label.objects.order_by("id")] == [None, [20, 2, 29, 11]]


@pytest.mark.parametrize(("rotation", "boxes"), [(90, [[18, 0, 22, 20]]), ("n/a", [])])
def test_cocos_rotation_turns_a_box_or_is_a_problem(load, rotation, boxes):
    document = instances((40, 20), [10, 8, 20, 4])
    document["annotations"][0]["attributes"] = {"rotation": rotation}
    result = load({"a.jpg": 0, "i.json": document})
    assert [label.box for label in Label.objects.all()] == boxes
    assert ("rotation" in messages(result)) == (not boxes)
