from django.urls import include, path

TOPICS = [
    "annotation",
    "browse",
    "review",
]

urlpatterns = [path("", include(f"datasets.{topic}.urls")) for topic in TOPICS]
