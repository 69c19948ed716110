from django.urls import path

from datasets.discussion import views

urlpatterns = [
    path("inbox/", views.inbox, name="inbox"),
    path("images/<int:image_id>/comments/", views.add_comment, name="comment-add"),
]
