from django.urls import path

from moco_site.sso import views

urlpatterns = [
    path("oidc/start/", views.start, name="sso-start"),
    path("oidc/callback/", views.come_back, name="sso-return"),
    path("people/waiting/<int:identity_id>/admit/", views.admit, name="sso-admit"),
]
