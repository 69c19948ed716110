from django.urls import path

from datasets.discussion import views

urlpatterns = [
    path("inbox/", views.inbox, name="inbox"),
]
