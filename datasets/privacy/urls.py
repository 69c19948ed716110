from django.urls import path

from datasets.core.navigation import IMAGE_PANELS
from datasets.privacy import views

IMAGE_PANELS.insert(0, "privacy/_panel.html")

urlpatterns = [
    path("images/<int:image_id>/privacy/", views.privacy_page, name="image-privacy"),
    path("images/<int:image_id>/redactions/", views.save_regions, name="image-redactions"),
]
