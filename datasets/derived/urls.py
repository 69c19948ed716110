from django.urls import path

from datasets.core.navigation import add_tab
from datasets.derived import views

add_tab("Other captions", "derive", group="Data", order=25)

urlpatterns = [path("datasets/<slug:slug>/derive/", views.kinds_page, name="derive")]
