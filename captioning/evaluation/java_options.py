from django.conf import settings

from captioning.metrics import JavaOptions


def java_options() -> JavaOptions:
    return JavaOptions(
        settings.MOCO_JAVA,
        settings.MOCO_SPICE_JAVA,
        settings.MOCO_SPICE_JARS,
        settings.MOCO_SCORER_TIME_LIMIT,
    )
