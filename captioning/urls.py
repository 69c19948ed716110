from django.urls import include, path

TOPICS = [
    "precaption",
    "training",
    "studies",
    "evaluation",
    "learning",
]

urlpatterns = [path("", include(f"captioning.{topic}.urls")) for topic in TOPICS]
