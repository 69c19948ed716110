from django.urls import path

from captioning.precaption import pages
from datasets.navigation import add_tab

add_tab("Pre-caption", "precaption", group="Models", order=0)

urlpatterns = [path("datasets/<slug:slug>/precaption/", pages.precaption_page, name="precaption")]
