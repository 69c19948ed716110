from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_safe

from captioning.models import Study
from captioning.studies.designs import DESIGNS
from captioning.studies.forms import StudyForm
from captioning.studies.jobs import start_study
from captioning.studies.tables import as_cells, as_table, row_label
from datasets.core.permissions import current_user, dataset_page, get_visible
from datasets.core.tables import requested_download
from datasets.core.views import chart_of, paginate, post_data
from datasets.models import Dataset, Role


@dataset_page(Role.ADMIN)
def study_list(request: HttpRequest, dataset: Dataset) -> HttpResponse:
    form = StudyForm(post_data(request))
    if form.is_valid():
        cnns = form.cleaned_data.pop("cnns")
        changes = {"encoder": cnns} if cnns and DESIGNS[form.cleaned_data["name"]].for_each_cnn else {}
        job = start_study(dataset=dataset, user=current_user(request), changes=changes, **form.cleaned_data)
        return redirect(job.link)
    page = paginate(request, dataset.studies.select_related("job").defer("result"), 30)
    rows = [(study, DESIGNS[study.name]) for study in page]
    context = {"form": form, "designs": DESIGNS, "page": page, "rows": rows, "tab": "models"}
    return render(request, "studies/studies.html", context)


@require_safe
def study_page(request: HttpRequest, study_id: int) -> HttpResponse:
    study = get_visible(
        current_user(request), Study.objects.select_related("dataset", "job"), study_id, min_role=Role.ADMIN
    )
    context: dict[str, Any] = {
        "dataset": study.dataset,
        "tab": "models",
        "study": study,
        "design": DESIGNS[study.name],
        "job": study.job,
    }
    if rows := study.result.get("rows"):
        table = as_table(study.result)
        if "download" in request.GET:
            return requested_download(request, table, f"{study.dataset.slug}-{study.name}")
        headings, cells = as_cells(rows)
        context |= {
            "table": table,
            "headings": headings,
            "existing_models": set(study.dataset.trained_models.values_list("id", flat=True)),
            "rows": zip(rows, cells, strict=True),
            "charts": [_chart(rows, "CIDEr", "CIDEr"), _chart(rows, "Bleu_1", "BLEU-1")],
        }
    elif study.job:
        context["runs"] = study.dataset.trained_models.filter(job=study.job)
    return render(request, "studies/study.html", context)


def _chart(rows: list[dict[str, Any]], metric: str, title: str) -> dict[str, Any]:
    points = [
        {
            "x": row_label(row),
            "y": row["scores"][metric],
            **dict(zip(("low", "high"), row["intervals"][metric], strict=True)),
        }
        for row in rows
    ]
    return chart_of("bar", title, "", f"{title}, with its 95% interval", points)
