from collections.abc import Sequence
from difflib import SequenceMatcher
from typing import Any

from django import template
from django.http import HttpRequest
from django.utils.html import escape, format_html, format_html_join

from datasets.core.languages import caption_kind
from datasets.core.navigation import GROUPS, TABS, link, todos
from datasets.core.permissions import current_user
from datasets.inbox.selectors import unread_count
from datasets.models import Dataset

register = template.Library()


register.filter(caption_kind)


@register.simple_tag
def word_diff(old: str, new: str) -> str:
    """Render the new text, with removed words in <del> and added words in <ins>."""
    before = old.split()
    after = new.split()
    parts: list[str] = []
    for change, start, end, new_start, new_end in SequenceMatcher(None, before, after, False).get_opcodes():
        gone = " ".join(before[start:end])
        came = " ".join(after[new_start:new_end])
        if change == "equal":
            parts.append(escape(came))
            continue
        if gone:
            parts.append(format_html("<del>{}</del>", gone))
        if came:
            parts.append(format_html("<ins>{}</ins>", came))
    return format_html_join(" ", "{}", ((part,) for part in parts))


@register.simple_tag
def with_doubts(text: str, spans: Sequence[Sequence[int]]) -> str:
    """Render a caption, underlining the phrases that the checker is least sure of."""
    parts: list[str] = []
    done = 0
    for start, end in spans:
        parts.append(text[done:start])
        parts.append(
            format_html('<mark class="doubt" title="The model doubts this">{}</mark>', text[start:end])
        )
        done = end
    return format_html_join("", "{}", ((part,) for part in [*parts, text[done:]]))


@register.simple_tag
def dataset_navigation(request: HttpRequest, dataset: Dataset, current_route: str = "") -> dict[str, Any]:
    """Return the sidebar's `entries` and the current entry's `tabs`, each with its count of to-dos.

    `current_route` names the current tab's route, if the page's address is not below it.
    """
    user = current_user(request)
    tabs: list[dict[str, Any]] = [
        {"group": tab.group, "label": tab.label, "url": link(tab.url_name, dataset), "count": 0}
        for tab in sorted(TABS, key=lambda tab: (tab.order, tab.label))
        if user.has_role(tab.min_role)
    ]

    def tab_of(path: str) -> dict[str, Any]:
        above = (tab for tab in tabs if path.startswith(tab["url"]))
        return max(above, key=lambda tab: len(tab["url"]), default={"group": "", "count": 0})

    for todo in todos(dataset, user, for_sidebar=True):
        tab_of(todo.url)["count"] += todo.count
    current = tab_of(link(current_route, dataset) if current_route else request.path)
    current["is_current"] = True
    groups = {name: own for name in GROUPS if (own := [tab for tab in tabs if tab["group"] == name])}
    entries = [
        {
            "label": name,
            "url": own[0]["url"],
            "count": sum(tab["count"] for tab in own),
            "is_current": name == current["group"],
        }
        for name, own in groups.items()
    ]
    return {"entries": entries, "tabs": groups.get(current["group"], [])}


register.simple_tag(unread_count, name="unread_count")
