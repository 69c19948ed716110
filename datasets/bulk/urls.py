from django.urls import path

from datasets.bulk import views

urlpatterns = [
    path("datasets/<slug:slug>/images/bulk/", views.bulk_action, name="images-bulk"),
]
