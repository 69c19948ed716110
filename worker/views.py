from collections import Counter

from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.http import require_POST, require_safe
from django_htmx.http import HttpResponseClientRefresh

from worker.models import Job, Part
from worker.registry import QUEUES
from worker.services import cancel_job, listed_jobs, live_workers, retry_job, visible_jobs


def referring_page(request: HttpRequest) -> str:
    """Return the Referer if it is on this site, and otherwise ""."""
    page = request.headers.get("Referer", "")
    is_ours = "://" in page and url_has_allowed_host_and_scheme(page, {request.get_host()})
    return page if is_ours else ""


@require_safe
def job_list(request: HttpRequest) -> HttpResponse:
    page = Paginator(listed_jobs(request.user).select_related("created_by"), 30).get_page(
        request.GET.get("page")
    )
    return render(request, "worker/jobs.html", {"page": page})


@require_safe
def job_detail(request: HttpRequest, job_id: int) -> HttpResponse:
    job = get_object_or_404(visible_jobs(request.user), pk=job_id)
    return render(request, "worker/job.html", {"job": job})


@require_safe
def job_progress(request: HttpRequest, job_id: int) -> HttpResponse:
    """Polled by `worker/_progress.html`. The page reloads when the job ends, to show what it made."""
    job = get_object_or_404(visible_jobs(request.user), pk=job_id)
    if not job.is_active:
        return HttpResponseClientRefresh()
    return render(request, "worker/_progress.html", {"job": job})


@require_POST
def job_cancel(request: HttpRequest, job_id: int) -> HttpResponse:
    job = get_object_or_404(visible_jobs(request.user), pk=job_id)
    cancel_job(job=job)
    return redirect(referring_page(request) or job)


@require_POST
def job_retry(request: HttpRequest, job_id: int) -> HttpResponse:
    job = get_object_or_404(visible_jobs(request.user), pk=job_id)
    retry_job(job=job, user=request.user)
    return redirect(referring_page(request) or job)


@require_safe
def worker_list(request: HttpRequest) -> HttpResponse:
    workers = live_workers(request.user)
    running = {
        job.worker: job for job in Job.objects.filter(status=Job.Status.RUNNING).only("worker", "title")
    }
    helping = (
        Part.objects.filter(status=Part.Status.RUNNING).select_related("job").only("worker", "job__title")
    )
    running |= {part.worker: part.job for part in helping}
    waiting = Counter(
        Job.objects.filter(status=Job.Status.QUEUED, foreground=False).values_list("queue", flat=True)
    )
    queues = []
    for queue in QUEUES:
        at_work = [(worker, running.get(worker.name)) for worker in workers if worker.queue == queue]
        queues.append((queue, waiting[queue], at_work))
    return render(request, "worker/workers.html", {"queues": queues})
