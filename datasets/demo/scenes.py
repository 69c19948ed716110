"""Scenes seen from above, drawn by the program, so that their captions are true and nobody owns them."""

import io
import random
from dataclasses import dataclass

from PIL import Image, ImageDraw, ImageFilter

WIDTH, HEIGHT = 640, 480
GROUNDS = {"grass": (104, 150, 82), "sand": (214, 190, 138), "snow": (228, 234, 240)}
PAINTS = {"red": (205, 48, 44), "blue": (40, 84, 200), "yellow": (240, 200, 40), "white": (250, 250, 250)}
WAYS = {"road": ("car", (78, 80, 86)), "river": ("boat", (64, 140, 176))}
NUMBERS = ["", "one", "two", "three", "four"]

Box = tuple[int, int, int, int]


@dataclass(frozen=True)
class Scene:
    jpeg: bytes
    captions: list[str]
    labels: list[tuple[str, Box]]


def draw_scene(seed: int) -> Scene:
    chance = random.Random(seed)
    ground, paint, way = (chance.choice(list(options)) for options in (GROUNDS, PAINTS, WAYS))
    scenery = chance.choice(["tree", "house"])
    count = chance.randint(1, 4)
    vehicle, way_colour = WAYS[way]

    picture = _ground(chance, GROUNDS[ground])
    pen = ImageDraw.Draw(picture)
    middle = chance.randint(190, 290)
    pen.rectangle((0, middle - 62, WIDTH, middle + 62), way_colour)
    if way == "road":
        for x in range(10, WIDTH, 70):
            pen.rectangle((x, middle - 2, x + 36, middle + 2), (225, 225, 215))
    labels = []
    for place in chance.sample(range(5), count):
        x = 14 + place * 124 + chance.randint(0, 20)
        y = middle + chance.choice([-52, 10])
        box = (x, y, x + 90, y + 42)
        (_car if vehicle == "car" else _boat)(pen, box, PAINTS[paint])
        labels.append((vehicle, box))
    for place in chance.sample(range(12), chance.randint(3, 7)):
        x = 12 + place % 6 * 104 + chance.randint(0, 16)
        y = (middle + 80 if place < 6 else middle - 180) + chance.randint(0, 26)
        box = (x, y, x + 74, y + 74)
        (_tree if scenery == "tree" else _house)(pen, box)
        labels.append((scenery, box))

    jpeg = io.BytesIO()
    picture.filter(ImageFilter.GaussianBlur(0.6)).save(jpeg, "JPEG", quality=88)
    noun = f"{vehicle}s" if count > 1 else vehicle
    things = f"{NUMBERS[count]} {paint} {noun}"
    verb = "are" if count > 1 else "is"
    captions = [
        f"{things.capitalize()} on a {way} through the {ground}.",
        f"There {verb} {things} on the {way}, with {scenery}s nearby.",
        f"A {way} crosses the {ground} between some {scenery}s.",
        f"An aerial view of a {way} with {things}.",
        f"Several {scenery}s stand on the {ground} beside a {way} with {things}.",
    ]
    return Scene(jpeg.getvalue(), captions, labels)


def _ground(chance: random.Random, colour: tuple[int, int, int]) -> Image.Image:
    patches = Image.frombytes("L", (16, 12), chance.randbytes(16 * 12))
    shade = patches.resize((WIDTH, HEIGHT), Image.Resampling.BICUBIC).convert("RGB")
    return Image.blend(Image.new("RGB", (WIDTH, HEIGHT), colour), shade, 0.09)


def _car(pen: ImageDraw.ImageDraw, box: Box, paint: tuple[int, int, int]) -> None:
    left, top, right, bottom = box
    pen.rounded_rectangle(box, 12, paint, (30, 30, 34), 2)
    pen.rounded_rectangle((left + 16, top + 6, right - 22, bottom - 6), 7, (36, 46, 60))
    pen.rectangle((left + 26, top + 6, right - 36, bottom - 6), paint)


def _boat(pen: ImageDraw.ImageDraw, box: Box, paint: tuple[int, int, int]) -> None:
    left, top, right, bottom = box
    hull = [(left, top + 4), (right - 32, top), (right, top + 21), (right - 32, bottom), (left, bottom - 4)]
    pen.polygon(hull, paint, (30, 30, 34), 2)
    pen.rounded_rectangle((left + 14, top + 12, left + 46, bottom - 12), 4, (150, 112, 76))


def _tree(pen: ImageDraw.ImageDraw, box: Box) -> None:
    left, top, right, bottom = box
    pen.ellipse(box, (30, 82, 44))
    pen.ellipse((left + 8, top + 6, right - 16, bottom - 18), (44, 106, 54))
    pen.ellipse((left + 17, top + 14, right - 34, bottom - 37), (66, 128, 66))


def _house(pen: ImageDraw.ImageDraw, box: Box) -> None:
    left, top, right, _ = box
    pen.rectangle(box, (140, 72, 52), (70, 40, 32), 2)
    pen.rectangle((left + 2, top + 2, right - 2, top + 36), (176, 98, 70))
    pen.rectangle((left + 50, top + 12, left + 60, top + 22), (90, 86, 84))
