from django.urls import path

from captioning.suggestions.api.editor import NextWords
from captioning.suggestions.views import effort, learning, precaption
from datasets.annotation.views import EDITOR_ROUTES
from datasets.core.navigation import add_tab
from datasets.models import Role

add_tab("Pre-caption", "precaption", group="Suggestions", order=0)
add_tab("Effort", "effort", group="Suggestions", order=20, min_role=Role.REVIEWER)
add_tab("Learning", "learning", group="Suggestions", order=10)
EDITOR_ROUTES["steerUrl"] = "api-steer"
EDITOR_ROUTES["wordsUrl"] = "next-words"

urlpatterns = [
    path("datasets/<slug:slug>/precaption/", precaption.precaption_page, name="precaption"),
    path("datasets/<slug:slug>/learning/", learning.learning_page, name="learning"),
    path("datasets/<slug:slug>/learning/model/", learning.choose_current, name="current-model"),
    path("datasets/<slug:slug>/effort/", effort.effort_page, name="effort"),
    path("datasets/<slug:slug>/caption/words/", NextWords.as_view(), name="next-words"),
]
