import io
import random

from PIL import Image, ImageDraw


def landscape(seed):
    """Patches of colour. No two seeds give the same view."""
    chance, picture = random.Random(seed), Image.new("RGB", (320, 240), (110, 130, 100))
    pen = ImageDraw.Draw(picture)
    for _ in range(120):
        x, y = chance.randint(-20, 320), chance.randint(-20, 240)
        box = (x, y, x + chance.randint(8, 50), y + chance.randint(8, 50))
        chance.choice([pen.rectangle, pen.ellipse])(box, tuple(chance.randbytes(3)))
    return picture


def jpeg(picture, quality=90):
    picture.save(file := io.BytesIO(), "JPEG", quality=quality)
    return file.getvalue()
