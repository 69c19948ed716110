from django.urls import path

from datasets.core.navigation import add_tab
from datasets.imports import views

add_tab("Import", "import", group="Data", order=0)

urlpatterns = [
    path("datasets/<slug:slug>/import/discard/", views.discard_upload, name="import-discard"),
    path("datasets/<slug:slug>/import/waiting/clear/", views.clear_waiting, name="import-clear"),
    path("datasets/<slug:slug>/batches/<int:batch_id>/undo/", views.undo_batch, name="batch-undo"),
    path("datasets/<slug:slug>/import/", views.import_page, name="import"),
    path("datasets/<slug:slug>/import/files/<uuid:upload>/", views.receive_upload, name="import-upload"),
    path("datasets/<slug:slug>/import/<int:job_id>/", views.import_report, name="import-report"),
]
