"""What it costs to keep suggestions ahead of people.

python -m benchmarks.learning               one new caption, at ten times MOCO's size
python -m benchmarks.learning --first PATH  how soon an annotator has suggestions after an import

The first uses made-up cached vectors of the real widths, and leaves out the vision-language model, whose
samples do not depend on the captions. The second runs the default models in a real server.
"""

import argparse
import json
import tempfile
import time
import urllib.request
from contextlib import closing
from pathlib import Path
from urllib.parse import urlencode

from tests.live import Server

IMAGES, OPEN, CAPTIONS = 74_490, 5000, 20
ANNOTATOR_SECONDS, ANNOTATED = 10, 12
FILL = f"""
import hashlib, random
import numpy as np
from benchmarks.workload import caption
from captioning.ml.encoders.names import DINOV2, SENTENCE_ENCODER, SIGLIP2
dataset = Dataset.objects.create(slug="work", name="Work", captions_per_image=5)
chance, numbers = random.Random(0), np.random.default_rng(0)
images = Image.objects.bulk_create(
    Image(dataset=dataset, name=str(n), sha256=f"{{n:064}}", width=1, height=1, split="train",
          caption_count=5 * (n >= {OPEN}), free_slots=5 * (n < {OPEN}))
    for n in range({IMAGES})
)
texts = [caption(chance) for _ in range(20_000)]
Caption.objects.bulk_create(Caption(image=image, text=chance.choice(texts)) for image in images[{OPEN}:] * 5)
text_keys = {{hashlib.sha256(text.encode()).hexdigest() for text in texts}}
image_keys = [image.sha256 for image in images]
for encoder, keys, size in (
    (DINOV2, image_keys, 768), (SIGLIP2, image_keys, 1536),
    (SENTENCE_ENCODER, text_keys, 384), (SIGLIP2, text_keys, 768)
):
    rows = (numbers.normal(size=(len(keys), size)) / size**0.5).astype(np.float16)
    pairs = zip(keys, rows)
    Vector.objects.bulk_create(Vector(encoder=encoder, sha256=key, data=row.tobytes()) for key, row in pairs)
Vector.objects.create(encoder=SIGLIP2, sha256=hashlib.sha256(b"a photo").hexdigest(), data=rows[0].tobytes())
Neighbourhood.objects.bulk_create(Neighbourhood(image=image, weights=[]) for image in images[:{OPEN}])
"""
MEASURE = f"""
import json, random, resource, time
from captioning.models import Learning
from captioning.learning import jobs as refresh
from datasets.claims.services.claims import claim_next
from datasets.claims.services.submissions import submit_claim
from worker.runner import run_job
from worker.kinds import NoParams
dataset, user = Dataset.objects.get(), User.objects.create(username="ann", role="admin")
Learning.change(dataset, retrain=False)
def catch_up():
    while Learning.of(dataset).caught_up_with != refresh.state_digest(dataset):
        job = refresh.LEARN.start(NoParams(), dataset=dataset, title="Refresh", foreground=True)
        run_job(job.pk)
        job.refresh_from_db()
        assert not job.error, job.log
catch_up()
start_up, spent = time.process_time(), 0.0
for text in Caption.objects.values_list("text", flat=True)[:{CAPTIONS}]:
    submit_claim(claim=claim_next(dataset=dataset, user=user), text=text)
    began = time.process_time()
    catch_up()
    spent += time.process_time() - began
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
print(json.dumps({{"start-up CPU s": start_up, "CPU s a caption": spent / {CAPTIONS}, "peak MB": peak}}))
"""


def one_caption() -> None:
    with tempfile.TemporaryDirectory() as folder, closing(Server(Path(folder), MOCO_VLM="off")) as server:
        server.python(FILL)
        print(server.python(MEASURE))


def first_suggestions(path: str) -> None:
    with tempfile.TemporaryDirectory() as folder, closing(Server(Path(folder))) as server:
        server.moco("user", "add", "ann", "--role=admin", "--password-stdin", stdin="a long enough password")
        headers = {"Authorization": f"Token {server.moco('user', 'token', 'ann')['token']}"}
        server.start()

        def call(route: str, body: bytes | None = None):
            with urllib.request.urlopen(
                urllib.request.Request(f"{server.url}/api/v1/{route}", body, headers)
            ) as got:
                return json.load(got)

        added, began = server.moco("import", "work", path)["images_added"], time.monotonic()
        claims = "datasets/work/claims/"
        for _ in range(3):  # as the editor does
            call(claims, b"")
        while not call(claims)[0]["suggestions"]:
            time.sleep(0.5)
        print(f"Suggestions came {time.monotonic() - began:.0f} s after {added:,} images were imported.")
        without = 0
        for _ in range(ANNOTATED):
            claim = call(claims)[0]
            without += not claim["suggestions"]
            time.sleep(ANNOTATOR_SECONDS)
            text = claim["suggestions"][0]["text"] if claim["suggestions"] else "A photo."
            call(f"claims/{claim['id']}/submit/", urlencode({"text": text}).encode())
            call(claims, b"")
        print(f"At {ANNOTATOR_SECONDS} s an image, {without} of {ANNOTATED} images had no suggestion.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--first", metavar="PATH")
    path = parser.parse_args().first
    first_suggestions(path) if path else one_caption()
