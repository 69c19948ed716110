from django.urls import path

from datasets.core.navigation import add_tab
from datasets.exports import views

add_tab("Export", "export", group="Data", order=40)

urlpatterns = [
    path("datasets/<slug:slug>/export/", views.export_page, name="export"),
    path("datasets/<slug:slug>/export/<int:job_id>.zip", views.download, name="export-download"),
]
