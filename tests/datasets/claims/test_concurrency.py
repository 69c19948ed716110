import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

SET_UP = """
from moco_site.people.services import create_token
dataset = Dataset.objects.create(slug="race", name="Race")
Image.objects.bulk_create(
    Image(dataset=dataset, name=f"{n}.jpg", sha256=n, width=1, height=1, free_slots=5) for n in range(300)
)
people = [User.objects.create(username=f"person{n}") for n in range(12)]
dataset.members.set(people)
print(json.dumps([create_token(user=user) for user in people]))
"""


@pytest.mark.also_on_postgres
@pytest.mark.slow
def test_sixteen_clients_fill_every_slot_exactly_once(server):
    tokens = server.python(SET_UP)
    server.start("--no-workers")

    def work(number):
        token = tokens[number % len(tokens)]  # four people work from two clients at once
        statuses = Counter()
        while True:
            status, claim = server.request("POST", "/api/v1/datasets/race/claims/", token=token)
            statuses[status] += 1
            if claim["id"]:
                body = {"text": f"Caption for claim {claim['id']}."}
                statuses[server.request("POST", f"/api/v1/claims/{claim['id']}/submit/", body, token)[0]] += 1
            elif claim["code"] in ("finished", "done"):
                return statuses
            else:
                time.sleep(0.05)

    with ThreadPoolExecutor(16) as pool:
        statuses = sum(pool.map(work, range(16)), Counter())

    assert set(statuses) == {200, 201}
    rows = server.python("print(json.dumps(list(Caption.objects.values_list('image', 'author', 'status'))))")
    assert len(rows) == len({(image, author) for image, author, _ in rows}) == 1500
    assert set(Counter(image for image, _, _ in rows).values()) == {5}
    assert {status for _, _, status in rows} == {"submitted"}
