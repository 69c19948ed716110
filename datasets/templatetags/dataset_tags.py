from difflib import SequenceMatcher
from typing import Any

from django import template
from django.http import HttpRequest
from django.urls import reverse
from django.utils.html import escape, format_html, format_html_join

from datasets.core.navigation import GROUPS, TABS
from datasets.core.permissions import current_user
from datasets.models import Dataset

register = template.Library()
register = template.Library()


@register.simple_tag
def word_diff(old: str, new: str) -> str:
    """Render the new text, with removed words in <del> and added words in <ins>."""
    before, after = old.split(), new.split()
    parts: list[str] = []
    for change, start, end, new_start, new_end in SequenceMatcher(None, before, after, False).get_opcodes():
        gone, came = " ".join(before[start:end]), " ".join(after[new_start:new_end])
        if change == "equal":
            parts.append(escape(came))
            continue
        if gone:
            parts.append(format_html("<del>{}</del>", gone))
        if came:
            parts.append(format_html("<ins>{}</ins>", came))
    return format_html_join(" ", "{}", ((part,) for part in parts))


@register.inclusion_tag("core/_sidebar.html")
def dataset_sidebar(request: HttpRequest, dataset: Dataset, tab: str = "") -> dict[str, Any]:
    """Render the sidebar. `tab` names the current tab's route, if the page's address is not below it."""
    links = [
        {"group": each.group, "label": each.label, "url": reverse(each.url_name, args=[dataset.slug])}
        for each in sorted(TABS, key=lambda each: (GROUPS.index(each.group), each.order, each.label))
        if current_user(request).has_role(each.min_role)
    ]
    path = reverse(tab, args=[dataset.slug]) if tab else request.path
    current = max((link["url"] for link in links if path.startswith(link["url"])), key=len, default="")
    return {"dataset": dataset, "links": links, "current": current}
