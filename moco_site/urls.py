from django.urls import include, path
from drf_spectacular.views import SpectacularAPIView

from moco_site import APPS, views
from worker.registry import topic_modules

urlpatterns = [
    path("healthz", views.health, name="health"),
    path("api/v1/schema/", SpectacularAPIView.as_view(), name="api-schema"),
    *(path("", include(urls)) for app in APPS for urls in topic_modules(app, "urls")),
    path("", include("worker.urls")),
]

handler400 = views.bad_request
handler403 = views.forbidden
handler404 = views.not_found
handler500 = views.server_error
