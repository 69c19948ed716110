"""The one permission rule, for pages and the API. Outsiders get 404; members whose role is too low, 403."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

from django.core.exceptions import PermissionDenied
from django.db.models import Model, Q, QuerySet
from django.http import Http404, HttpRequest, HttpResponseBase
from django.shortcuts import get_object_or_404

from datasets.core.views import form_page
from datasets.models import Caption, Dataset, Flag, Role, User
from worker.db.prepared import Prepared

Page = Callable[..., HttpResponseBase]
Row = TypeVar("Row", bound=Model)


def current_user(request: Any) -> User:
    """Return the signed-in user. Middleware and the API's permission class have refused everyone else."""
    return cast(User, request.user)


def visible_datasets(user: User) -> QuerySet[Dataset]:
    return _visible_datasets(user.is_admin, user.pk)


def _visible_datasets(is_admin: bool, user: int) -> QuerySet[Dataset]:
    return Dataset.objects.all() if is_admin else Dataset.objects.filter(members=user)


@Prepared
def _visible_dataset(is_admin: bool, user: int, **lookup: Any) -> QuerySet[Dataset]:
    return _visible_datasets(is_admin, user).filter(**lookup)


def visible_dataset(user: User, **lookup: int | str) -> Dataset:
    if dataset := _visible_dataset.first(user.is_admin, user=user.pk, **lookup):
        return dataset
    raise Http404("There is no such dataset, or it is not shared with you.")


def require_role(user: User, min_role: str) -> None:
    if not user.has_role(min_role):
        raise PermissionDenied(f"This needs the {min_role} role.")


def get_dataset(user: User, slug: str, min_role: str = Role.ANNOTATOR) -> Dataset:
    dataset = visible_dataset(user, slug=slug)
    require_role(user, min_role)
    return dataset


def get_visible(
    user: User, rows: QuerySet[Row], pk: int, *, via: str = "dataset", min_role: str = Role.ANNOTATOR
) -> Row:
    """Return the row `pk` if the user may see its dataset, which the lookup `via` leads to."""
    row = get_object_or_404(rows if user.is_admin else rows.filter(**{f"{via}__members": user}), pk=pk)
    require_role(user, min_role)
    return row


def withheld_images(user: User, dataset: Dataset) -> QuerySet[Flag, Any]:
    """Return the ids of the images that lists leave out for this user: for an annotator, the flagged."""
    flags = Flag.objects.filter(image__dataset=dataset, resolved_at=None)
    return (flags.none() if user.can_review else flags).values_list("image_id", flat=True)


def hidden_splits(user: User, dataset: Dataset) -> list[str]:
    """Return the splits in which the user may read only their own captions: for an annotator, the blind."""
    return [] if user.can_review else dataset.blind_splits


def readable_captions(user: User, dataset: Dataset) -> QuerySet[Caption]:
    """Return the captions that the user may read. The caller narrows them to images of the dataset.

    An annotator reads their own, and other people's unless those are blind or deleted.
    """
    if user.can_review:
        return Caption.objects.all()
    is_open = ~Q(image__split__in=dataset.blind_splits) & ~Q(status=Caption.Status.DELETED)
    return Caption.objects.filter(Q(author=user) | is_open)


def require_readable(user: User, caption: Caption) -> None:
    dataset = caption.image.dataset
    if readable_captions(user, dataset).filter(pk=caption.pk).exists():
        return
    if caption.image.split in dataset.blind_splits:
        raise PermissionDenied("This image is captioned blind, so you can read only your own captions.")
    raise PermissionDenied("This caption was deleted, so only its author and reviewers can read it.")


def dataset_page(min_role: str = Role.ANNOTATOR) -> Callable[[Page], Page]:
    """Decorate a view: check the user's role, and pass it the dataset that the route's `slug` names."""

    def decorate(view: Page) -> Page:
        @wraps(view)
        def guarded(request: HttpRequest, slug: str, **kwargs: Any) -> HttpResponseBase:
            dataset = vars(request)["dataset"] = get_dataset(current_user(request), slug, min_role)
            return form_page(view)(request, dataset, **kwargs)

        return guarded

    return decorate


def dataset_context(request: HttpRequest) -> dict[str, Dataset | None]:
    """Give templates the dataset that `dataset_page` found."""
    return {"dataset": vars(request).get("dataset")}


def admin_page(view: Page) -> Page:
    @wraps(view)
    def guarded(request: HttpRequest, **kwargs: Any) -> HttpResponseBase:
        require_role(current_user(request), Role.ADMIN)
        return view(request, **kwargs)

    return guarded
