from django.urls import path

from captioning.studies import views

urlpatterns = [
    path("datasets/<slug:slug>/studies/", views.study_list, name="studies"),
    path("studies/<int:study_id>/", views.study_page, name="study"),
]
