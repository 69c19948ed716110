from django.urls import include, path

TOPICS = [
    "suggestions",
    "training",
    "studies",
    "knowledge",
    "evaluation",
    "audit",
    "search",
]

urlpatterns = [path("", include(f"captioning.{topic}.urls")) for topic in TOPICS]
