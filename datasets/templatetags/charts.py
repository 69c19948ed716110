import json
from typing import Any

from django import template
from django.utils.html import format_html

register = template.Library()


@register.simple_tag
def chart(description: dict[str, Any]) -> str:
    """Render the element in which charts.js draws the chart. docs/architecture.md describes the input."""
    return format_html('<div class="chart" data-chart="{}"></div>', json.dumps(description, allow_nan=False))
