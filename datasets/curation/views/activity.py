"""The activity log."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.template.defaultfilters import pluralize
from django.views.decorators.http import require_POST, require_safe

from datasets.core.permissions import current_user, dataset_page, get_visible
from datasets.core.views import paginate
from datasets.curation.jobs import describe_counts, undo
from datasets.models import Activity, Dataset, Role
from worker.models import Job
from worker.selectors import visible_jobs

PAGE_SIZE = 30


@dataset_page(Role.REVIEWER)
@require_safe
def activity_log(request: HttpRequest, dataset: Dataset) -> HttpResponse:
    activities = dataset.activities.select_related("user", "undone_by").order_by("-id")
    page = paginate(request, activities, PAGE_SIZE)
    jobs = visible_jobs(request.user).filter(kind__in=["bulk", "undo"], scope=dataset.slug).defer("params")
    # The last one's failure shows until something else is done.
    since = (
        dataset.activities.order_by("id").values_list("created_at", flat=True).last() or dataset.created_at
    )
    unfinished = jobs.exclude(status=Job.Status.DONE).exclude(finished_at__lt=since)
    context = {
        "dataset": dataset,
        "page": page,
        "rows": [(each, describe_counts(each)) for each in page],
        "jobs": unfinished,
    }
    return render(request, "curation/activity.html", context)


@require_POST
def undo_activity(request: HttpRequest, activity_id: int) -> HttpResponse:
    user = current_user(request)
    activity = get_visible(
        user, Activity.objects.select_related("dataset"), activity_id, min_role=Role.REVIEWER
    )
    if isinstance(undo(activity=activity, user=user), Activity):
        spared = activity.spared
        note = f" {spared:,} change{pluralize(spared)} stayed, because of later edits." if spared else ""
        messages.success(request, f"Undone: {activity.title}.{note}")
    return redirect("activity", activity.dataset.slug)
