from django.contrib import messages
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.http import urlencode
from django.views.decorators.http import require_POST, require_safe

from captioning.knowledge.forms import EntryForm, WikipediaForm
from captioning.knowledge.services import (
    MAX_BYTES,
    WIKIPEDIA,
    WORDNET,
    as_table,
    edit_entry,
    entries_for,
    make_entry,
    only_changed,
    read_entries,
    save_entries,
    start_filling,
)
from captioning.models import KnowledgeEntry
from datasets.core.permissions import current_user, dataset_page
from datasets.core.tables import download
from datasets.core.views import paginate, post_data, refusal_on
from datasets.models import Dataset, Role
from moco_common.english import class_key
from moco_common.errors import MocoError

MAX_LABELS_SHOWN = 20


@dataset_page(Role.ADMIN)
def knowledge_page(request: HttpRequest, dataset: Dataset) -> HttpResponse:
    query, opened = (request.GET.get(name, "") for name in ("q", "label"))
    entry = next(iter(entries_for([opened])), None)
    initial = {**vars(entry), "sentences": "\n".join(entry.sentences)} if entry else {"label": opened}
    form = EntryForm(post_data(request), initial=initial)
    if entry and "delete" in request.POST:
        entry.delete()
        messages.success(request, f"Deleted the entry for {entry.label}.")
        return redirect("knowledge", dataset.slug)
    if form.is_valid():
        values = form.cleaned_data | {"sentences": form.cleaned_data["sentences"].splitlines()}
        with refusal_on(form):
            edit_entry(old=entry, new=make_entry(**values, origin=KnowledgeEntry.Origin.ADMIN))
            messages.success(request, f"Saved the entry for {values['label']}.")
            return redirect(f"{request.path}?{urlencode({'q': values['label']})}")
    entries = KnowledgeEntry.objects.filter(key__contains=class_key(query))
    context = {
        "page": paginate(request, entries, 25),
        "query": query,
        "entry": entry,
        "form": form,
        "wikipedia": WikipediaForm(),
        "job": (WORDNET.all() | WIKIPEDIA.all()).first(),
    }
    return render(request, "knowledge/knowledge.html", context)


@require_POST
@dataset_page(Role.ADMIN)
def fill_knowledge(request: HttpRequest, dataset: Dataset) -> HttpResponse:
    link = reverse("knowledge", args=[dataset.slug])
    source = request.POST.get("source")
    if file := next(iter(request.FILES.getlist("file")), None):
        entries, warning = read_entries(file.name or "The file", file.read(MAX_BYTES + 1))
        saved = save_entries(entries=only_changed(entries))
        messages.success(request, f"Entries saved: {saved:,}. Unchanged: {len(entries) - saved:,}.")
        if warning:
            messages.warning(request, warning)
        return redirect(link)
    if source not in ("WordNet", "Wikipedia"):
        raise MocoError("Choose a file, WordNet or Wikipedia.")
    start_filling(dataset=dataset, source=source, options=request.POST, user=current_user(request))
    return redirect(link)


@require_safe
@dataset_page(Role.ADMIN)
def download_knowledge(request: HttpRequest, dataset: Dataset) -> HttpResponse:
    return download(as_table(KnowledgeEntry.objects.all()), "knowledge", "csv")


@require_safe
@dataset_page()
def label_knowledge(request: HttpRequest, dataset: Dataset) -> HttpResponse:
    """For the editor."""
    labels = request.GET.getlist("label")[:MAX_LABELS_SHOWN]
    fields = "label", "sentences", "source", "licence"
    return JsonResponse(
        {"entries": [{name: getattr(entry, name) for name in fields} for entry in entries_for(labels)]}
    )
