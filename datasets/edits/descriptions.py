"""What an activity changed, in words."""

from django.template.defaultfilters import pluralize

from datasets.models import Activity


def describe_spared(activity: Activity) -> str:
    spared = activity.spared
    return f"{spared:,} change{pluralize(spared)} stayed, because of later edits." if spared else ""


def describe_counts(activity: Activity) -> str:
    counts = {"image": activity.image_count, "caption": activity.caption_count}
    return " and ".join(f"{count:,} {noun}{pluralize(count)}" for noun, count in counts.items() if count)
