from django.urls import include, path

TOPICS = [
    "annotation",
    "browse",
    "curation",
    "exporting",
    "importing",
    "labels",
    "splits",
    "snapshots",
    "review",
]

urlpatterns = [path("", include(f"datasets.{topic}.urls")) for topic in TOPICS]
