from django.urls import include, path

TOPICS: list[str] = []

urlpatterns = [path("", include(f"captioning.{topic}.urls")) for topic in TOPICS]
