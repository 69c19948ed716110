from difflib import SequenceMatcher

from django import template
from django.utils.html import escape, format_html, format_html_join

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
