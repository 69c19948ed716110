"""The audit's page, where reviewers fix or dismiss findings."""

from typing import Any

from django.db.models import Count, Prefetch, Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from captioning.audit.jobs import AUDIT, start_audit
from datasets.audit import fixes
from datasets.audit.services import COPIES, Kind, State, worklist
from datasets.core.permissions import current_user, dataset_page, get_visible
from datasets.core.views import form_page, parse_id
from datasets.edits.changes import undo_activity
from datasets.edits.descriptions import describe_spared
from datasets.models import Caption, Dataset, Finding, Image, Role
from moco_common.errors import MocoError
from worker.models import Job

PAGE_SIZE = 20
MAX_IMAGES_SHOWN = 8


@dataset_page(Role.REVIEWER)
@form_page
def audit_page(request: HttpRequest, dataset: Dataset) -> HttpResponse:
    user = current_user(request)
    if request.method == "POST":
        start_audit(dataset=dataset, user=user)
        return redirect(request.path)
    state = State.DISMISSED if request.GET.get("state") == State.DISMISSED else State.OPEN
    counts = dict(dataset.findings.filter(state=state).values_list("kind").annotate(Count("id")).order_by())
    kinds = [(kind, label, counts[kind]) for kind, label in Kind.choices if kind in counts]
    asked = request.GET.get("kind", "")
    kind = asked if asked in counts else next((kind for kind, *_ in kinds), "")
    findings = list(
        _after(dataset, request.GET.get("after", ""), worklist(dataset, kind, state))[: PAGE_SIZE + 1]
    )
    audits = AUDIT.of(dataset)
    job = audits.first()
    context = {
        "dataset": dataset,
        "job": job,
        "is_own_job": job and (user.is_admin or job.created_by_id == user.pk),
        "finished": audits.filter(status=Job.Status.DONE).first(),
        "state": state,
        "kinds": kinds,
        "kind": kind,
        "cards": [_card(finding) for finding in findings[:PAGE_SIZE]],
        "next_after": findings[-2].pk if len(findings) > PAGE_SIZE else None,
        "dismissed_count": dataset.findings.filter(state=State.DISMISSED).count(),
    }
    return render(request, "audit/audit.html", context)


def _after(dataset: Dataset, finding_id: str, findings: QuerySet[Finding]) -> QuerySet[Finding]:
    """Page numbers would skip findings, because the list shrinks as it is worked through."""
    if last := dataset.findings.filter(pk=parse_id(finding_id)).first():
        return findings.filter(Q(score__lt=last.score) | Q(score=last.score, id__gt=last.pk))
    return findings


@require_POST
def decide(request: HttpRequest, finding_id: int) -> HttpResponse:
    user = current_user(request)
    finding = get_visible(user, Finding.objects.select_related("dataset"), finding_id, min_role=Role.REVIEWER)
    error = ""
    try:
        if "fix" in request.POST:
            fixes.fix_finding(
                finding=finding,
                user=user,
                choice=request.POST["fix"],
                correction=request.POST.get("correction"),
            )
        elif "dismiss" in request.POST:
            fixes.dismiss_finding(finding=finding)
        elif "undo" not in request.POST:
            raise MocoError("Choose to fix or dismiss the finding.")
        elif finding.state == State.FIXED and finding.fix:
            undo_activity(activity=finding.fix, user=user)
            error = describe_spared(finding.fix)
        else:
            fixes.reopen_finding(finding=finding)
    except MocoError as refusal:
        error = str(refusal)
    finding.refresh_from_db()
    return render(request, "audit/_finding.html", {"card": _card(finding), "error": error})


def _card(finding: Finding) -> dict[str, Any]:
    live = Caption.objects.filter(status__in=Caption.LIVE).order_by("id")
    images = fixes.best_first(fixes.images_of(finding))
    choices = fixes.choices(finding, images)
    copies = {}
    merged: list[int] = []
    if finding.kind in COPIES and finding.state == State.OPEN and choices:
        # What the key would merge comes first, so that it is on the card.
        copies = fixes.copies_of(finding, images)
        kept = int(choices[0][0])
        merged = copies[kept]
        first = {kept: 0} | dict.fromkeys(merged, 1)
        images.sort(key=lambda image: first.get(image.pk, 2))
    shown = Image.objects.prefetch_related(Prefetch("captions", live, to_attr="live")).in_bulk(
        [image.pk for image in images[:MAX_IMAGES_SHOWN]]
    )
    return {
        "finding": finding,
        "images": [shown[image.pk] for image in images if image.pk in shown],
        "more_images": len(images) - len(shown),
        "side_by_side": finding.kind in (*COPIES, Kind.SPLIT_LEAK),
        "suspects": {pk for pk, _ in finding.evidence["captions"]},
        "choices": choices[:MAX_IMAGES_SHOWN],
        "can_keep": set(copies),
        "merged": set(merged),
    }
