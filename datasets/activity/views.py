"""The activity log, from which a change is undone."""

from django.contrib import messages
from django.db.models import Exists, OuterRef
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST, require_safe

from datasets.activity.jobs import UNDO, undo
from datasets.bulk.jobs import BULK
from datasets.core.permissions import current_user, dataset_page, get_visible
from datasets.core.views import paginate, parse_id
from datasets.edits.descriptions import describe_counts, describe_spared
from datasets.models import Activity, Change, Dataset, Role
from worker.models import Job
from worker.services import visible_jobs

PAGE_SIZE = 30


@dataset_page(Role.REVIEWER)
@require_safe
def activity_log(request: HttpRequest, dataset: Dataset) -> HttpResponse:
    activities = dataset.activities.select_related("user", "undone_by").order_by("-id")
    activities = activities.annotate(
        has_rest=Exists(Change.objects.filter(activity=OuterRef("pk"), undone=False))
    )
    page = paginate(request, activities, PAGE_SIZE)
    jobs = (BULK.of(dataset) | UNDO.of(dataset)) & visible_jobs(request.user)
    # The last one's failure shows until something else is done.
    since = (
        dataset.activities.order_by("id").values_list("created_at", flat=True).last() or dataset.created_at
    )
    unfinished = jobs.exclude(status=Job.Status.DONE).exclude(finished_at__lt=since).defer("params")
    context = {
        "page": page,
        "rows": [(activity, describe_counts(activity)) for activity in page],
        "jobs": unfinished,
    }
    return render(request, "activity/activity.html", context)


@require_POST
def undo_activity(request: HttpRequest, activity_id: int) -> HttpResponse:
    user = current_user(request)
    activity = get_visible(
        user, Activity.objects.select_related("dataset"), activity_id, min_role=Role.REVIEWER
    )
    if isinstance(undo(activity=activity, user=user), Activity):
        level = messages.WARNING if activity.spared else messages.SUCCESS
        outcome = "Partly undone" if activity.spared else "Undone"
        messages.add_message(request, level, f"{outcome}: {activity.title}. {describe_spared(activity)}")
    if image_id := parse_id(request.POST.get("image", "")):  # sent from an image's own page
        return redirect("image", image_id)
    return redirect("activity", activity.dataset.slug)
