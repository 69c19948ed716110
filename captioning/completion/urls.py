from django.urls import path

from captioning.completion.api import NextWords
from datasets.editor.views import EDITOR_ROUTES

EDITOR_ROUTES["steerUrl"] = "api-steer"
EDITOR_ROUTES["wordsUrl"] = "next-words"

urlpatterns = [
    path("datasets/<slug:slug>/caption/words/", NextWords.as_view(), name="next-words"),
]
