import pytest
from django.urls import reverse

from datasets.models import Caption, Label


@pytest.fixture
def client(signed_in, admin):
    return signed_in(admin)


def test_the_template_is_previewed_without_being_saved(client, dataset, add_image):
    Label.objects.create(image=add_image(), name="F18")
    url = reverse("labels", args=[dataset.slug])
    form = {"template": "See {labels}.", "class": "F18", "article": "a", "name": "Hornet", "plural": ""}
    assert "See a Hornet." in client.post(url, form, headers={"HX-Request": "true"}).text
    assert "an F/A-18 Hornet aircraft" in client.get(url).text
    assert 'value="Hornet"' in client.post(url, form | {"template": "No names"}).text
    assert "1 caption added" in client.post(url, form | {"action": "captions"}, follow=True).text
    assert Caption.objects.get().text == "See a Hornet."
