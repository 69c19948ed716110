import re

from django.contrib import messages
from django.db.models import Prefetch, Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.template.defaultfilters import pluralize
from django.views.decorators.http import require_POST, require_safe

from datasets.comments.selectors import hidden_notice, thread
from datasets.core.permissions import current_user, dataset_page, get_visible
from datasets.core.views import paginate
from datasets.models import Caption, Claim, Dataset, Image, Role, User
from datasets.review.forms import DecisionForm, QueueFilterForm
from datasets.review.risk import Risk
from datasets.review.selectors import QUEUES, narrowed, open_flags, waiting_captions
from datasets.review.services import answer_flags, approve_all, decide, resolve_flags
from moco_common.errors import Conflict, MocoError

IMAGES_PER_PAGE = 12


def _tabs(dataset: Dataset, user: User) -> dict[str, object]:
    queues = [(name, label, waiting_captions(dataset, user, name).count()) for name, label in QUEUES.items()]
    return {
        "dataset": dataset,
        "queues": queues,
        "flag_count": open_flags(dataset).values("image").distinct().count(),
    }


@dataset_page(Role.REVIEWER)
def review(request: HttpRequest, dataset: Dataset) -> HttpResponse:
    user = current_user(request)
    if request.method == "POST":
        pairs = (re.fullmatch(r"(\d{1,18}):(\d{1,9})", value) for value in request.POST.getlist("caption"))
        versions = {int(pair[1]): int(pair[2]) for pair in pairs if pair}
        approved, changed = approve_all(dataset=dataset, user=user, versions=versions)
        messages.success(request, f"Approved {approved} caption{pluralize(approved)}.")
        if changed:
            messages.warning(request, f"{changed} changed after you saw the page, and stayed as they are.")
        return redirect(request.get_full_path())

    queue = request.GET.get("queue", "")
    queue = queue if queue in QUEUES else "sample"
    form = QueueFilterForm(request.GET, dataset)
    asked = form.asked()
    risk = Risk(dataset)
    waiting = narrowed(waiting_captions(dataset, user, queue), author=asked["author"], batch=asked["batch"])
    if asked["order"]:  # By caption, or each risky one would bring its image's sound ones with it.
        page = paginate(request, risk.riskiest_first(waiting).values_list("id", "image_id"), IMAGES_PER_PAGE)
        on_page = waiting.filter(id__in=[pk for pk, _ in page])
        image_ids = list(dict.fromkeys(pk for _, pk in page))
    else:
        in_order = waiting.order_by("image_id").values_list("image_id", flat=True).distinct()
        image_ids = list(page := paginate(request, in_order, IMAGES_PER_PAGE))
        on_page = waiting.filter(image_id__in=image_ids)
    shown = (
        Caption.objects.exclude(status=Caption.Status.DELETED).select_related("author", "fit").order_by("id")
    )
    images = Image.objects.prefetch_related(Prefetch("captions", shown)).in_bulk(image_ids)
    risk.explain([caption for image in images.values() for caption in image.captions.all()])
    context = {
        "queue": queue,
        "form": form,
        "page": page,
        "images": [images[pk] for pk in image_ids if pk in images],
        "waiting": set(on_page.values_list("id", flat=True)),
        "lacks_fits": asked["order"] and on_page.filter(Q(fit=None) | Q(fit__version=0)).exists(),
    }
    return render(request, "review/queue.html", _tabs(dataset, user) | context)


@require_POST
def caption_decision(request: HttpRequest, caption_id: int) -> HttpResponse:
    user = current_user(request)
    caption = get_visible(
        user, Caption.objects.all(), caption_id, via="image__dataset", min_role=Role.REVIEWER
    )
    form = DecisionForm(request.POST)
    context: dict[str, object] = {"typed": form.data}
    try:
        if not form.is_valid():
            raise MocoError(f"The {next(iter(form.errors))} cannot be used. Shorten it or reload the page.")
        caption = decide(caption=caption, user=user, **form.cleaned_data)
        context = {"decided": True}
    except MocoError as error:
        caption.refresh_from_db()
        context |= {"error": str(error), "conflict": isinstance(error, Conflict)}
    return render(request, "review/_caption.html", {"caption": caption, **context})


@dataset_page(Role.REVIEWER)
@require_safe
def flagged(request: HttpRequest, dataset: Dataset) -> HttpResponse:
    flags = open_flags(dataset)
    images = dataset.images.filter(id__in=flags.values("image")).order_by("id")
    page = paginate(request, images, IMAGES_PER_PAGE)
    skips = dataset.claims.filter(state=Claim.State.SKIPPED, image__flags=None).exclude(answer="")
    context = {
        "queue": "flagged",
        "page": page,
        "threads": [(image, thread(image, current_user(request))) for image in page],
        "skips": skips.select_related("image", "user").order_by("-id")[:20],
    }
    return render(request, "review/flagged.html", _tabs(dataset, current_user(request)) | context)


@require_POST
def flag_decision(request: HttpRequest, image_id: int) -> HttpResponse:
    image = get_visible(current_user(request), Image.objects.all(), image_id, min_role=Role.REVIEWER)
    action = request.POST.get("action")
    answer = request.POST.get("answer", "")
    if action == "answer":
        answer_flags(image=image, user=current_user(request), answer=answer)
        messages.success(request, f"Your answer is in the thread of {image.name}.")
        _warn_if_hidden(request, image)
        return redirect("flagged", image.dataset.slug)
    exclude = action == "exclude"
    resolve_flags(image=image, exclude=exclude, user=current_user(request), answer=answer)
    if exclude:
        messages.success(request, f"{image.name} is excluded. You can undo that under Images, Activity.")
    else:
        messages.success(request, f"{image.name} is back in the queue.")
    if answer.strip():
        _warn_if_hidden(request, image)
    return redirect("flagged", image.dataset.slug)


def _warn_if_hidden(request: HttpRequest, image: Image) -> None:
    answer = image.comments.filter(author=current_user(request)).latest("id")
    if notice := hidden_notice(answer):
        messages.warning(request, notice)
