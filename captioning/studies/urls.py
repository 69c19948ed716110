from django.urls import path

from captioning.studies import pages
from datasets.navigation import add_tab

add_tab("Studies", "studies", group="Models", order=40)

urlpatterns = [
    path("datasets/<slug:slug>/studies/", pages.study_list, name="studies"),
    path("studies/<int:study_id>/", pages.study_page, name="study"),
]
