"""A MOCO-sized dataset on a real `moco serve`, for the benchmarks that need one."""

import http.client
import io
import json
import math
import random
import re
import time
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import urlencode

from PIL import Image, ImageDraw

from tests.live import PASSWORD, Server

SLUG = "work"
WORDS = [
    "a",
    "small large young old happy quiet",
    "brown white black red grey spotted",
    "dog cat horse zebra man woman child bird giraffe cow",
    "stands sits walks rests waits plays",
    "near beside behind under",
    "one some that",
    "wooden tall broken painted",
    "fence table bench tree bus wall",
    "at",
    "night noon sunset dawn",
]


def caption(chance: random.Random) -> str:
    return " ".join(chance.choice(slot.split()) for slot in WORDS)


def write_images(folder: Path, count: int) -> None:
    """Copies of eight 640 × 480 JPEGs. Each ends in its number, or the queue would pass it over."""
    folder.mkdir()
    chance = random.Random(0)
    for number in range(count):
        path = folder / f"{number:06}.jpg"
        if number >= 8:
            path.write_bytes((folder / f"{number % 8:06}.jpg").read_bytes() + b"%d" % number)
            continue
        picture = Image.new("RGB", (640, 480), "grey")
        for _ in range(40):
            x, y, size = chance.randrange(640), chance.randrange(480), chance.randrange(20, 140)
            ImageDraw.Draw(picture).ellipse(
                (x, y, x + size, y + size), tuple(chance.choices(range(256), k=3))
            )
        picture.save(path, quality=85)


def write_captions(folder: Path, done: int, todo: int) -> None:
    """Five captions for each finished image, and a suggestion for every image."""
    folder.mkdir()
    chance, numbers = random.Random(1), range(done + todo)
    images = [{"id": number, "file_name": f"{number:06}.jpg"} for number in numbers]
    captions = [
        {"id": number, "image_id": number // 5, "caption": caption(chance)} for number in range(5 * done)
    ]
    (folder / "captions_train.json").write_text(json.dumps({"images": images, "annotations": captions}))
    suggestions = [{"image_id": number, "caption": caption(chance)} for number in numbers]
    (folder / "results.json").write_text(json.dumps(suggestions))


def prepare(server: Server, images: int, people: int) -> list[str]:
    """Imports the images alone, and returns a token for each annotator."""
    write_images(server.folder / "images", images)
    server.moco("import", SLUG, server.folder / "images")
    return server.python(f"""
from django.contrib.auth.hashers import make_password
from captioning.models import Learning
from datasets.core.services import change_settings
from moco_site.people.services import create_token
dataset, password = Dataset.objects.get(), make_password({PASSWORD!r})
change_settings(dataset=dataset, captions_per_image=1)
Learning.change(dataset, refresh=False)  # stored suggestions only, as the peer has
User.objects.create(username="admin", role="admin", password=password)
people = [User.objects.create(username=f"person{{n}}", password=password) for n in range({people})]
dataset.members.set(people)
print(json.dumps([create_token(user=user) for user in people]))
""")


class Client:
    """One kept-alive connection, with a token or a login."""

    def __init__(self, server: Server, token: str = "") -> None:
        self.connection = http.client.HTTPConnection("127.0.0.1", server.port, timeout=300)
        self.headers = {"Authorization": f"Token {token}"} if token else {}
        self.cookies: dict[str, str] = {}

    def send(
        self, method: str, path: str, body: bytes | None = None, kind: str = "application/json"
    ) -> bytes:
        cookies = "; ".join(f"{name}={value}" for name, value in self.cookies.items())
        session = {"Cookie": cookies, "X-CSRFToken": self.cookies.get("moco_csrf", "")} if cookies else {}
        self.connection.request(method, path, body, {"Content-Type": kind, **self.headers, **session})
        self.response = self.connection.getresponse()
        content = self.response.read()
        assert self.response.status < 400, (self.response.status, path, content[:300])
        self.cookies |= (
            each.split(";")[0].split("=", 1) for each in self.response.headers.get_all("Set-Cookie", [])
        )
        return content

    def form(self, path: str, **values: object) -> str:
        """Returns where the answer leads."""
        self.send("POST", path, urlencode(values, doseq=True).encode(), "application/x-www-form-urlencoded")
        return self.response.headers["Location"]

    def sign_in(self, name: str) -> "Client":
        self.send("GET", "/login/")
        self.form("/login/", username=name, password=PASSWORD)
        return self

    def claim(self) -> dict:
        return json.loads(self.send("POST", f"/api/v1/datasets/{SLUG}/claims/"))

    def submit(self, claim: dict) -> None:
        text = claim["suggestions"][0]["text"] + " outside"
        self.send("POST", f"/api/v1/claims/{claim['id']}/submit/", json.dumps({"text": text}).encode())

    def wait_for_job(self, job_id: int, pause: float = 0.05) -> dict:
        while (job := json.loads(self.send("GET", f"/api/v1/jobs/{job_id}/")))["status"] in (
            "queued",
            "running",
        ):
            time.sleep(pause)
        assert job["status"] == "done", job
        return job

    def upload(self, files: Sequence[Path]) -> int:
        """Send files as the import page does, wait for their preview, confirm it, and return the job's id."""
        page = f"/datasets/{SLUG}/import/"
        upload = re.findall(rb"import/files/([0-9a-f-]{36})/", self.send("GET", page))[0].decode()
        body = io.BytesIO()
        for path in files:
            body.write(
                f'--part\r\nContent-Disposition: form-data; name="names"\r\n\r\n{path.name}\r\n'.encode()
            )
            body.write(b'--part\r\nContent-Disposition: form-data; name="files"; filename="file"\r\n\r\n')
            body.write(path.read_bytes() + b"\r\n")
        body.write(b"--part--\r\n")
        started = time.perf_counter()
        self.send("POST", f"{page}files/{upload}/", body.getvalue(), "multipart/form-data; boundary=part")
        self.upload_seconds = time.perf_counter() - started
        preview = self.form(page, upload=upload)
        self.wait_for_job(int(preview.split("/")[-2]))
        self.confirmed_at = time.perf_counter()
        return int(self.form(preview, split="").split("/")[-2])


def milliseconds(seconds: Sequence[float], share: float = 0.5) -> float:
    """A nearest-rank percentile."""
    return 1000 * sorted(seconds)[math.ceil(share * len(seconds)) - 1]
