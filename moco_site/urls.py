from importlib import import_module

from django.urls import include, path
from drf_spectacular.views import SpectacularAPIView

from moco_site import APPS, views
from worker.registry import topic_modules

# Routes are tried in order, so the annotators' come early.
api_modules = ["worker.api", *(module for app in reversed(APPS) for module in topic_modules(app, "api"))]
api_routes = [route for module in api_modules for route in getattr(import_module(module), "urlpatterns", [])]

urlpatterns = [
    path("healthz", views.health, name="health"),
    path("api/v1/schema/", SpectacularAPIView.as_view(), name="api-schema"),
    path("api/v1/docs/", views.api_docs, name="api-docs"),
    path("api/v1/", include(api_routes)),
    *(path("", include(urls)) for app in APPS for urls in topic_modules(app, "urls")),
    path("", include("worker.urls")),
]

handler400 = views.bad_request
handler403 = views.forbidden
handler404 = views.not_found
handler500 = views.server_error
