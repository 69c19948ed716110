import nh3
from django import template
from django.utils.safestring import mark_safe
from markdown_it import MarkdownIt

register = template.Library()
# HTML stays text. Images are off, because a page may load nothing from another host.
_PARSER = MarkdownIt("js-default", {"html": False, "breaks": True}).disable("image")


@register.filter
def markdown(text: str) -> str:
    """Render Markdown as sanitised HTML. Its headings begin at level 3, below those of the page."""
    tokens = _PARSER.parse(text)
    headings = [token for token in tokens if token.type in ("heading_open", "heading_close")]
    levels = sorted({token.tag for token in headings})
    for token in headings:
        token.tag = f"h{min(6, 3 + levels.index(token.tag))}"
    html = _PARSER.renderer.render(tokens, _PARSER.options, {})
    return mark_safe(nh3.clean(html, url_schemes={"http", "https", "mailto"}))
