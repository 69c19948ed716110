from django.urls import path

from datasets.inbox import views

urlpatterns = [
    path("inbox/", views.inbox, name="inbox"),
]
