from collections import Counter

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_safe

from datasets.core.permissions import current_user, dataset_page
from datasets.core.tables import Table, download
from datasets.core.views import paginate, parse_id
from datasets.models import Dataset, Role, Snapshot
from datasets.snapshots.changes import CHANGES_KEPT, KINDS, Change, changes
from datasets.snapshots.services import get_snapshot, take_snapshot
from moco_common.errors import MocoError


@dataset_page(Role.ADMIN)
def snapshots_page(request: HttpRequest, dataset: Dataset) -> HttpResponse:
    if request.method == "POST":
        count = dataset.snapshots.count()
        snapshot = take_snapshot(
            dataset=dataset, name=request.POST.get("name", ""), user=current_user(request)
        )
        is_new = dataset.snapshots.count() > count
        messages.success(request, f"{snapshot} was taken." if is_new else f"The dataset equals {snapshot}.")
        return redirect("snapshots", dataset.slug)
    snapshots = list(dataset.snapshots.select_related("created_by"))
    page = paginate(request, snapshots, 30)
    rows = [(snapshot, sum(map(Counter, snapshot.counts.values()), Counter[str]())) for snapshot in page]
    context = {"snapshots": snapshots, "page": page, "rows": rows}
    return render(request, "snapshots/snapshots.html", context)


@require_safe
@dataset_page(Role.ADMIN)
def diff_page(request: HttpRequest, dataset: Dataset) -> HttpResponse:
    old = _chosen(request, dataset, "old")
    new = _chosen(request, dataset, "new")
    kind = request.GET.get("kind", "")
    if suffix := request.GET.get("download"):
        rows = [
            [change.image, change.kind, change.before, change.after]
            for change in changes(old, new)
            if kind in ("", change.kind)
        ]
        table = Table(["Image", "Change", "Before", "After"], rows)
        return download(table, f"{dataset.slug}-changes-{old.number}-{new.number}", suffix)
    counts = Counter[str]()
    kept: list[Change] = []
    for change in changes(old, new):
        counts[change.kind] += 1
        if kind in ("", change.kind) and len(kept) < CHANGES_KEPT:
            kept.append(change)
    context = {
        "old": old,
        "new": new,
        "kind": kind,
        "counts": [(name, counts[name]) for name in KINDS if counts[name]],
        "total": counts.total(),
        "is_cut": len(kept) < (counts[kind] if kind else counts.total()),
        "page": paginate(request, kept, 100),
    }
    return render(request, "snapshots/diff.html", context)


def _chosen(request: HttpRequest, dataset: Dataset, side: str) -> Snapshot:
    if not (number := parse_id(request.GET.get(side, ""))):
        raise MocoError("Choose two snapshots to compare.")
    return get_snapshot(dataset, number)
