from django.urls import include, path

TOPICS = [
    "annotation",
    "browse",
    "importing",
    "review",
]

urlpatterns = [path("", include(f"datasets.{topic}.urls")) for topic in TOPICS]
