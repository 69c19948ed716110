from django.urls import path

from datasets.core.navigation import add_tab
from datasets.splits import views

add_tab("Splits", "splits", group="Data", order=20)

urlpatterns = [path("datasets/<slug:slug>/splits/", views.splits_page, name="splits")]
