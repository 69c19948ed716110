from django.urls import path

from captioning.audit import pages
from datasets.models import Role
from datasets.navigation import add_tab

add_tab("Audit", "audit", group="Data", order=4, least=Role.REVIEWER)

urlpatterns = [
    path("datasets/<slug:slug>/audit/", pages.audit_page, name="audit"),
    path("findings/<int:finding_id>/", pages.decide, name="finding"),
]
