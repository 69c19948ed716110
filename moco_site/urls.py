from django.urls import include, path
from drf_spectacular.views import SpectacularAPIView

from moco_site import views

urlpatterns = [
    path("healthz", views.health, name="health"),
    path("api/v1/schema/", SpectacularAPIView.as_view(), name="api-schema"),
    path("", include("moco_site.accounts.urls")),
    path("", include("captioning.urls")),
    path("", include("datasets.urls")),
    path("", include("worker.urls")),
]

handler400 = views.bad_request
handler403 = views.forbidden
handler404 = views.not_found
handler500 = views.server_error
