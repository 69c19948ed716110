from django.urls import path

from captioning.studies import views
from datasets.core.navigation import add_tab

add_tab("Studies", "studies", group="Models", order=30)

urlpatterns = [
    path("datasets/<slug:slug>/studies/", views.study_list, name="studies"),
    path("studies/<int:study_id>/", views.study_page, name="study"),
]
