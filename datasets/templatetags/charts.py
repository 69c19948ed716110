import json
from typing import Any

from django import template
from django.utils.html import format_html

register = template.Library()


@register.simple_tag
def chart(description: dict[str, Any]) -> str:
    """A chart that static/site/charts.js draws. docs/architecture.md gives the description's form."""
    return format_html('<div class="chart" data-chart="{}"></div>', json.dumps(description, allow_nan=False))
