from django.urls import path

from datasets.comments import views

urlpatterns = [
    path("inbox/", views.inbox, name="inbox"),
]
