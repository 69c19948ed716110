"""What an image's checked suggestions cost on one thread, beside one greedy caption by plain transformers.

python -m benchmarks.suggestion_cost FOLDER [--rounds 3] [--llama MODEL.gguf PROJECTOR.gguf]

FOLDER holds photos, which are imported into an empty data folder. The sides take turns on the same photos,
each in a process of its own, so that ours has the memory of a worker. All show the model one tile, and the
greedy captions answer the same prompt. With --llama, `llama-server` from llama.cpp takes its turn too.
Its projector needs `clip.vision.preproc_image_size` set to 0, or it shows the model more tiles. Newer builds
add one even then: drop the slices in `mtmd_image_preprocessor_idefics3::preprocess` before you compile.
"""

import argparse
import base64
import io
import multiprocessing
import os
import resource
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path

import psutil
import urllib3

from captioning.ml.encoders.names import SMOLVLM
from captioning.ml.methods.vlm.config import PROMPT
from moco_common.images import load_image

BATCH = 8
GREEDY_IMAGES = 3  # of each batch
MAX_TOKENS = 32
TILE = 512
MOST_SHARE = 2 / 3
MOST_MEMORY = 3e9


def tile(file):
    return load_image(file.read_bytes(), max_side=1024).resize((TILE, TILE))


@cache
def plain_model():
    from transformers import AutoModelForImageTextToText, AutoProcessor
    from transformers.utils import logging

    logging.disable_progress_bar()
    options = {"do_image_splitting": False, "size": {"longest_edge": TILE}}
    model = AutoModelForImageTextToText.from_pretrained(SMOLVLM, dtype="float32")
    return model, AutoProcessor.from_pretrained(SMOLVLM, **options)


def plain_caption(files):
    model, processor = plain_model()
    turn = {"role": "user", "content": [{"type": "image"}, {"type": "text", "text": PROMPT}]}
    prompt = processor.apply_chat_template([turn], add_generation_prompt=True)
    ends = processor.tokenizer.convert_tokens_to_ids([".", processor.end_of_utterance_token])
    for file in files:
        inputs = processor(text=prompt, images=[tile(file)], return_tensors="pt")
        model.generate(**inputs, do_sample=False, max_new_tokens=MAX_TOKENS, eos_token_id=ends)


def our_caption(files):
    import torch

    from captioning.ml.encoders.loading import image_encoder
    from captioning.ml.methods.vlm.language_model import untuned_model
    from captioning.ml.methods.vlm.sampling import Request, sample_captions

    cpu = torch.device("cpu")
    requests = [[Request(PROMPT, is_greedy=True)]]
    for file in files:
        features = image_encoder(SMOLVLM, cpu).encode_images([tile(file)])
        sample_captions(
            untuned_model(SMOLVLM, cpu), features, requests, max_tokens=MAX_TOKENS, one_sentence=True
        )


def our_suggestions(files):
    """Do all that `auto` does for images that it has never seen, from their files to their underlines."""
    import django

    os.environ["DJANGO_SETTINGS_MODULE"] = "moco_site.settings"
    django.setup()
    from benchmarks.running import run_as_job
    from captioning.captioners.auto import fitted_auto
    from datasets.models import Dataset
    from datasets.snapshots.services import current_images

    def suggest(job):
        dataset = Dataset.objects.get()
        names = {file.name for file in files}
        images = [image for image in current_images(dataset) if image.name in names]
        auto = fitted_auto(dataset, [], job)
        assert len(images) == len(files) and auto.sources.checker and not auto.warnings
        assert any(auto.caption(images, job))

    run_as_job(suggest)


def timed(work, files):
    """Return the CPU seconds that the work takes, and this process's peak memory."""
    start = time.process_time()
    work(files)
    return time.process_time() - start, 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


@contextmanager
def llama_server(model, projector):
    """Yield a function that captions files with llama.cpp, and returns what `timed` does."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [
        "llama-server",
        "-m",
        model,
        "--mmproj",
        projector,
        "-t",
        "1",
        "-c",
        "512",
        "--port",
        str(port),
    ]
    server = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    patience = urllib3.Retry(10, backoff_factor=0.2, status_forcelist=[503], allowed_methods=None)

    def caption(files):
        start = sum(server.cpu_times()[:2])
        for file in files:
            png = io.BytesIO()
            tile(file).save(png, "PNG")
            picture = {"url": "data:image/png;base64," + base64.b64encode(png.getvalue()).decode()}
            content = [{"type": "image_url", "image_url": picture}, {"type": "text", "text": PROMPT}]
            body = {"messages": [{"role": "user", "content": content}], "temperature": 0, "stop": ["."]}
            address = f"http://127.0.0.1:{port}/v1/chat/completions"
            answer = urllib3.request(
                "POST", address, json=body | {"max_tokens": MAX_TOKENS}, retries=patience, timeout=300
            )
            assert answer.json()["usage"]["prompt_tokens"] < 2 * 64, "llama.cpp cut the picture into tiles."
        return sum(server.cpu_times()[:2]) - start, server.memory_info().rss

    try:
        yield caption
    finally:
        server.kill()


def import_photos(files, folder):
    (folder / "photos").mkdir()
    for file in files:
        shutil.copy(file, folder / "photos")
    os.environ |= {"MOCO_DATA_DIR": str(folder / "data"), "MOCO_DEVICE": "cpu", "OMP_NUM_THREADS": "1"}
    command = [sys.executable, "-m", "moco_site", "import", "photos", folder / "photos"]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


def measure(batches, llama):
    """Return each side's CPU seconds for an image, and its peak memory. The first batch only warms up."""
    with ExitStack() as stack:
        spawn = multiprocessing.get_context("spawn")
        ours, plain = (stack.enter_context(ProcessPoolExecutor(1, spawn)) for _ in range(2))
        sides = {
            "Checked suggestions": (BATCH, lambda files: ours.submit(timed, our_suggestions, files).result()),
            "Plain greedy": (GREEDY_IMAGES, lambda files: plain.submit(timed, plain_caption, files).result()),
            "Our greedy": (GREEDY_IMAGES, lambda files: ours.submit(timed, our_caption, files).result()),
        }
        if llama:
            sides["llama.cpp greedy"] = GREEDY_IMAGES, stack.enter_context(llama_server(*llama))
        seconds = dict.fromkeys(sides, 0.0)
        memory = {}
        for batch in batches:
            for name, (count, run) in sides.items():
                taken, memory[name] = run(batch[:count])
                if batch is not batches[0]:
                    seconds[name] += taken / count / (len(batches) - 1)
        return seconds, memory


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--llama", nargs=2, metavar=("MODEL", "PROJECTOR"))
    options = parser.parse_args()
    photos = sorted(options.folder.glob("*.[jJ][pP][gG]"))[: 1 + BATCH * options.rounds]
    if len(photos) <= BATCH * options.rounds:
        sys.exit(f"{options.folder} has only {len(photos)} photos.")
    with tempfile.TemporaryDirectory() as scratch:
        import_photos(photos, Path(scratch))
        rounds = [photos[start : start + BATCH] for start in range(1, len(photos), BATCH)]
        seconds, memory = measure([photos[:1], *rounds], options.llama)
    for name in seconds:
        share = seconds[name] / seconds["Plain greedy"]
        print(
            f"{name}: {seconds[name]:.2f} s, {share:.0%} of plain. Its process: {memory[name] / 1e9:.2f} GB"
        )
    is_slow = seconds["Checked suggestions"] > MOST_SHARE * seconds["Plain greedy"]
    if is_slow or memory["Checked suggestions"] > MOST_MEMORY:
        sys.exit("A target is missed.")
