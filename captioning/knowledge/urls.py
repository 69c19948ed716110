from django.urls import path

from captioning.knowledge import views
from datasets.editor.views import EDITOR_ROUTES

EDITOR_ROUTES["knowledgeUrl"] = "knowledge-labels"

urlpatterns = [
    path("datasets/<slug:slug>/models/knowledge/", views.knowledge_page, name="knowledge"),
    path("datasets/<slug:slug>/models/knowledge/fill/", views.fill_knowledge, name="knowledge-fill"),
    path(
        "datasets/<slug:slug>/models/knowledge/download/", views.download_knowledge, name="knowledge-download"
    ),
    path("datasets/<slug:slug>/models/knowledge/labels/", views.label_knowledge, name="knowledge-labels"),
]
