from typing import Any

from django import template

from captioning.captioners.registry import runnable_captioners
from captioning.captioners.vlm import vlm_obstacle
from captioning.learning.jobs import LEARN
from captioning.models import Learning
from datasets.models import Dataset

register = template.Library()


@register.inclusion_tag("suggestions/_status.html", takes_context=True)
def suggestions_status(context: template.Context, dataset: Dataset, brief: bool = False) -> dict[str, Any]:
    """Show a download that suggestions wait for, a model that is missing, or a refresh that failed.

    Only admins get the details and the buttons, and never in the `brief` form.
    """
    job = LEARN.of(dataset).defer("log").first()
    learning = Learning.of(dataset)
    language_gap = vlm_obstacle(dataset, learning) if learning.vlm_name and not learning.endpoint_url else ""
    return {
        **{name: context.get(name) for name in ("user", "csrf_token", "request", "installation")},
        "brief": brief,
        "in_detail": context["user"].is_admin and not brief,
        "dataset": dataset,
        "job": job,
        "is_downloading": job and job.is_active and job.stage.startswith("Downloading"),
        "language_gap": language_gap,
        "missing": [
            cause for cause in learning.missing_weights if not (language_gap and language_gap in cause)
        ],
    }


@register.inclusion_tag("suggestions/_cannot_run.html")
def captioners_that_cannot_run(dataset: Dataset) -> dict[str, Any]:
    """List what a menu of captioners leaves out, each with the reason."""
    return {"reasons": runnable_captioners(dataset)[1]}
