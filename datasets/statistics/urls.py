from django.urls import path

from datasets.core.navigation import add_tab
from datasets.models import Role
from datasets.statistics import views

add_tab("Statistics", "statistics", group="Images", order=20, min_role=Role.REVIEWER)

urlpatterns = [
    path("datasets/<slug:slug>/statistics/", views.statistics_page, name="statistics"),
]
