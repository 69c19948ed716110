from django.urls import include, path

TOPICS = [
    "precaption",
    "training",
    "studies",
    "knowledge",
    "evaluation",
    "learning",
    "audit",
    "search",
]

urlpatterns = [path("", include(f"captioning.{topic}.urls")) for topic in TOPICS]
