from django.urls import path

from datasets.core.navigation import add_tab
from datasets.editor import api, views
from datasets.models import Role

add_tab("Caption", "editor", group="Caption", order=0, min_role=Role.ANNOTATOR)

urlpatterns = [
    path("editors/", views.editors, name="editors"),
    path("datasets/<slug:slug>/caption/", views.editor, name="editor"),
    path("datasets/<slug:slug>/caption/spelling/", views.spelling, name="spelling"),
    path("datasets/<slug:slug>/caption/phrases/", views.phrases, name="phrases"),
    path("api/v1/datasets/<slug:slug>/claims/", api.Claims.as_view(), name="api-claims"),
    path("api/v1/datasets/<slug:slug>/claims/renew/", api.Renew.as_view(), name="api-renew"),
    path("api/v1/claims/<int:claim_id>/", api.Release.as_view(), name="api-release"),
    path("api/v1/claims/<int:claim_id>/submit/", api.Submit.as_view(), name="api-submit"),
    path("api/v1/claims/<int:claim_id>/amend/", api.Amend.as_view(), name="api-amend"),
    path("api/v1/claims/<int:claim_id>/skip/", api.Skip.as_view(), name="api-skip"),
]
