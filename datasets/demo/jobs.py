from typing import Any

from datasets.core import slots
from datasets.core.services import create_dataset
from datasets.core.storage import image_files_lock, store_image
from datasets.demo.scenes import HEIGHT, WIDTH, draw_scene
from datasets.models import Caption, Dataset, Image, Label, Origin, Role, Split, User
from worker.context import JobContext
from worker.kinds import JobKind, NoParams
from worker.models import Job

SIZES = {Split.TRAIN: 64, Split.VAL: 8, Split.TEST: 16, Split.UNASSIGNED: 24}  # the last are left to caption
GUIDELINES = """Write one full sentence about what you see.
Name the vehicles, with their number and colour.
Do not guess at what is outside the picture."""


DEMO = JobKind("demo", NoParams, role=Role.ADMIN)


def start_demo(*, user: User | None = None, foreground: bool = False) -> Job:
    return DEMO.start(
        NoParams(), dataset=None, title="Draw the demo dataset", user=user, foreground=foreground, once=True
    )


@DEMO.handler
def draw_demo(job: JobContext, params: NoParams) -> dict[str, Any]:
    with job.writing():
        dataset = demo_dataset()
    splits = [split for split, size in SIZES.items() for _ in range(size)]
    for number, split in enumerate(splits, start=1):
        job.progress(number, len(splits), "Drawing scenes")
        add_scene(dataset=dataset, number=number, split=split, job=job)
    job.set_link(dataset.get_absolute_url())
    return {"dataset": dataset.slug, "images": dataset.images.count()}


def demo_dataset() -> Dataset:
    return Dataset.objects.filter(synthetic=True).first() or create_dataset(
        name="Demo",
        description="Scenes drawn by the program, with captions that are true by construction.",
        guidelines=GUIDELINES,
        glossary="car: automobile, auto\nboat: ship, vessel",
        synthetic=True,
    )


def add_scene(*, dataset: Dataset, number: int, split: str, job: JobContext) -> None:
    name = f"scene_{number:03}.jpg"
    if dataset.images.filter(name=name).exists():
        return
    scene = draw_scene(number)
    with image_files_lock(), job.writing():
        sha256 = store_image(scene.jpeg)
        image = dataset.images.create(
            name=name, sha256=sha256, width=WIDTH, height=HEIGHT, split=split, free_slots=0
        )
        Label.objects.bulk_create(
            Label(image=image, name=label, xmin=left, ymin=top, xmax=right, ymax=bottom)
            for label, (left, top, right, bottom) in scene.labels
        )
        if split != Split.UNASSIGNED:
            Caption.objects.bulk_create(
                Caption(image=image, text=text, origin=Origin.IMPORTED) for text in scene.captions
            )
        slots.recount(Image.objects.filter(pk=image.pk))
