from datasets.bulk.jobs import run_bulk_action
from datasets.core.captions import one_line
from datasets.core.selectors import team_members
from datasets.models import Activity, Dataset, User
from datasets.review.selectors import unreviewed_work
from moco_common.errors import MocoError
from worker.models import Job


def send_back_work(*, dataset: Dataset, author: User, user: User, note: str) -> Activity | Job:
    """Return all of the author's unreviewed captions to them, as one activity that can be undone."""
    if not (note := one_line(note)):
        raise MocoError("Say what the author should change.")
    image_ids = sorted(set(unreviewed_work(dataset, author).values_list("image_id", flat=True)))
    if not image_ids:
        raise MocoError(f"{author} has no unreviewed captions.")
    if not team_members(dataset).filter(pk=author.pk).exists():
        raise MocoError(
            f"{author} has left the team, so returned captions would be deleted. Review them instead."
        )
    options = {"author": author.pk, "name": author.username, "note": note}
    return run_bulk_action(
        dataset=dataset, user=user, action="send_back_work", options=options, image_ids=image_ids
    )
