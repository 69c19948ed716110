from django.urls import path

from captioning.audit import views
from datasets.core.navigation import add_tab
from datasets.models import Role

add_tab("Audit", "audit", group="Images", order=30, min_role=Role.REVIEWER)

urlpatterns = [
    path("datasets/<slug:slug>/audit/", views.audit_page, name="audit"),
    path("findings/<int:finding_id>/", views.decide, name="finding"),
]
