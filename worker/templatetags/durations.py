from django import template

register = template.Library()


@register.filter
def duration(seconds: float | None) -> str:
    """Format seconds as "40 s", "12 min" or "3 h 5 min"."""
    if seconds is None:
        return "–"
    if seconds < 90:
        return f"{max(1, round(seconds))} s"
    hours, minutes = divmod(round(seconds / 60), 60)
    return f"{hours} h {minutes} min" if hours else f"{minutes} min"
