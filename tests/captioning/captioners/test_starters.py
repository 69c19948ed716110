import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from captioning import http
from captioning.learning import jobs as refresh
from captioning.learning import ordering
from captioning.learning.settings import change_learning
from captioning.models import CachedCheck, Learning
from datasets.core.services import change_settings
from datasets.core.suggestions import SuggestionDraft, replace_suggestions
from datasets.models import Suggestion
from moco_common.errors import MocoError
from worker.context import Cancelled, JobContext
from worker.models import Job

pytestmark = pytest.mark.usefixtures("tiny_encoders")

ENDPOINT = "--model=endpoint"


def suggested():
    return list(Suggestion.objects.order_by("image", "rank").values_list("text", "model"))


def completion(text):
    choice = {"message": {"role": "assistant", "content": text}, "logprobs": {"content": [{"logprob": -0.5}]}}
    return 200, {}, json.dumps({"choices": [choice]})


@pytest.fixture
def chat_server(dataset, monkeypatch):
    """A stand-in for vLLM on loopback. It gives `answers` in turn, and keeps `requests`."""
    state = SimpleNamespace(answers=[], requests=[])

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            state.requests.append(
                SimpleNamespace(path=self.path, headers=self.headers, body=body, at=time.monotonic())
            )
            answer = state.answers.pop(0)
            if answer == "hang":
                return time.sleep(1)
            status, headers, text = answer
            self.send_response(status)
            for header in headers.items():
                self.send_header(*header)
            self.end_headers()
            return self.wfile.write(text.encode())

        def log_message(self, *arguments):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    state.url = f"http://127.0.0.1:{server.server_port}/v1"
    Learning.change(
        dataset, endpoint_url=state.url, endpoint_model="vlm", endpoint_key="k", endpoint_per_minute=600
    )
    monkeypatch.setattr(http, "FIRST_PAUSE_SECONDS", 0.01)
    yield state
    server.shutdown()
    server.server_close()


def test_the_endpoint_is_off_until_it_has_an_address(dataset, add_image, moco):
    add_image()
    assert "endpoint is off" in moco("precaption", dataset.slug, ENDPOINT, status=1)["error"]


def test_the_endpoint_gets_the_image_and_guidelines_at_its_pace(dataset, add_image, moco, chat_server):
    change_settings(dataset=dataset, guidelines="Count the {boats}.")
    for _ in range(3):
        add_image()
    chat_server.answers = [completion('"Two\nboats."'), (400, {}, "too large"), completion("A road.")]
    began = time.monotonic()
    moco("precaption", dataset.slug, ENDPOINT)
    assert suggested() == [("Two boats.", "endpoint"), ("A road.", "endpoint")]
    assert Suggestion.objects.first().confidence == pytest.approx(0.6065, abs=1e-4)
    first, _, last = chat_server.requests
    prompt, image = first.body["messages"][0]["content"]
    assert (first.path, first.headers["Authorization"]) == ("/v1/chat/completions", "Bearer k")
    assert "Count the {boats}." in prompt["text"]
    assert image["image_url"]["url"].startswith("data:image/jpeg;base64,/9j/")
    assert last.at - began >= 0.2


@pytest.mark.parametrize("order", ["imported", "random", "unsure"])
@pytest.mark.also_on_postgres
def test_a_slow_starter_serves_the_front_of_the_queue_and_stops(
    order, dataset, add_image, chat_server, monkeypatch
):
    monkeypatch.setattr(ordering, "AHEAD_OF_PEOPLE", 2)
    Learning.change(dataset, endpoint_per_minute=6000)
    change_settings(dataset=dataset, queue_order=order)
    images = [add_image() for _ in range(12)]
    replace_suggestions(by_image={images[0].pk: [SuggestionDraft("A dog.", "detector", 0.9, True)]})
    chat_server.answers = [completion("A road through a field.")] * 12
    for _ in range(4):
        refresh.keep_learning()
    front = dataset.images.order_by("queue_position", "id")[:2]
    assert [[each.model for each in image.suggestions.all()] for image in front] == [["endpoint"]] * 2
    assert len(chat_server.requests) <= 4


def test_the_endpoint_is_tried_again_after_a_hang_or_a_limit(dataset, add_image, moco, chat_server, settings):
    settings.MOCO_ENDPOINT_TIME_LIMIT = 0.5
    add_image()
    chat_server.answers = ["hang", (503, {}, ""), (429, {"Retry-After": "1"}, ""), completion("At last.")]
    moco("precaption", dataset.slug, ENDPOINT)
    assert suggested() == [("At last.", "endpoint")]
    assert chat_server.requests[3].at - chat_server.requests[2].at >= 1


@pytest.mark.parametrize(
    ("answers", "cause"),
    [
        ([(401, {}, "bad key")], "401: bad key"),
        ([(302, {"Location": "/elsewhere"}, "")], "302"),
        ([(200, {}, "<html>")], "not a chat completion"),
        ([completion("")] * 5, "empty"),
        ([(500, {}, "")] * 5, "tried 5 times"),
    ],
)
def test_an_endpoint_failure_names_its_cause(answers, cause, dataset, add_image, moco, chat_server):
    for _ in range(5):
        add_image()
    chat_server.answers = list(answers)
    assert cause in moco("precaption", dataset.slug, ENDPOINT, status=1)["error"]
    assert len(chat_server.requests) == len(answers)


def test_the_key_is_never_shown_nor_sent_to_a_new_address(dataset, chat_server, admin, signed_in):
    Learning.change(dataset, endpoint_key="secret-key")
    client, url = signed_in(admin), f"/datasets/{dataset.slug}/learning/"
    assert "secret-key" not in client.get(url).text
    form = {"blip_model": "b", "detector_model": "d", "endpoint_model": "vlm", "endpoint_per_minute": 5}
    assert "starts with http" in client.post(url, {**form, "endpoint_url": "ftp://127.0.0.1/"}).text
    keys = []
    for address in (chat_server.url, chat_server.url + "/other"):
        client.post(url, {**form, "endpoint_url": address})
        keys.append(Learning.of(dataset).endpoint_key)
    assert keys == ["secret-key", ""]


def test_labels_start_a_dataset_that_has_them(dataset, add_image, moco):
    add_image().labels.create(name="F18")
    add_image()
    moco("precaption", dataset.slug)
    assert suggested() == [("This image includes an F/A-18 Hornet aircraft.", "labels")]


def test_blip_runs_from_a_folder_and_never_on_missing_weights(
    dataset, add_image, moco, tiny_folders, tmp_path
):
    import transformers

    add_image()
    Learning.change(dataset, blip_model=str(tmp_path))
    assert str(tmp_path) in moco("precaption", dataset.slug, "--model=blip", status=1)["error"]

    shape = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
    text = {**shape, "vocab_size": 57, "bos_token_id": 2, "sep_token_id": 3, "eos_token_id": 3}
    config = transformers.BlipConfig(text_config=text, vision_config={**shape, "image_size": 32})
    transformers.BlipForConditionalGeneration(config).save_pretrained(tmp_path)
    transformers.BlipImageProcessor(size={"height": 32, "width": 32}).save_pretrained(tmp_path)
    transformers.AutoTokenizer.from_pretrained(tiny_folders / "bert").save_pretrained(tmp_path)
    assert moco("precaption", dataset.slug)["images"] == 1  # with no vision-language model, `auto` uses it
    assert {model for _, model in suggested()} == {"blip"}


def test_one_refused_image_does_not_fail_the_job(dataset, add_image, moco, chat_server):
    add_image()
    chat_server.answers = [(400, {}, "too large")]
    assert moco("precaption", dataset.slug, ENDPOINT)["images"] == 0
    assert "too large" in Job.objects.get().log


def test_the_endpoint_is_asked_again_only_when_its_model_or_prompt_changes(dataset, add_image, chat_server):
    add_image()
    chat_server.answers = [completion("A road through a field."), completion("A wet road in a town.")]
    refresh.keep_learning()
    change_settings(dataset=dataset, check_spelling=False)
    refresh.keep_learning()
    assert suggested() == [("A road through a field.", "endpoint")]
    change_learning(dataset=dataset, endpoint_model="another")
    refresh.keep_learning()
    assert suggested() == [("A wet road in a town.", "endpoint")]


def test_cancelling_does_not_wait_for_an_endpoint_that_hangs(
    dataset, add_image, moco, chat_server, monkeypatch
):
    def cancelled_once_asked(self):
        if chat_server.requests:
            raise Cancelled

    monkeypatch.setattr(JobContext, "check_cancelled", cancelled_once_asked)
    add_image()
    chat_server.answers = ["hang", completion("Too late.")]
    moco("precaption", dataset.slug, ENDPOINT, status=1)
    assert (Job.objects.get().status, len(chat_server.requests), suggested()) == ("cancelled", 1, [])


def answer_with(content, **choice):
    return 200, {}, json.dumps({"choices": [{"message": {"content": content}, **choice}]})


@pytest.mark.parametrize(
    "content",
    [
        "<think>Is it a\nriver?</think>\n\nA road.",
        "Is it a river?</think>A road.",
        "[THINK]Is it a river?[/THINK]A road.",
        [
            {"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]},
            {"type": "text", "text": "A road."},
        ],
    ],
)
def test_reasoning_is_not_the_caption(content, dataset, add_image, moco, chat_server):
    add_image()
    chat_server.answers = [answer_with(content, finish_reason="stop")]
    moco("precaption", dataset.slug, ENDPOINT)
    assert suggested() == [("A road.", "endpoint")]
    assert chat_server.requests[0].headers["User-Agent"].startswith("MOCO-Studio/")


@pytest.mark.parametrize(
    ("content", "reason", "cause"),
    [
        (None, "length", "Raise max_tokens"),
        ("Okay, the user wants a caption, so", "length", "Raise max_tokens"),
        ("I cannot", "content_filter", "declined"),
        ("<think>It never stopped", None, "empty"),
    ],
)
def test_an_unfinished_answer_is_no_caption(content, reason, cause, dataset, add_image, moco, chat_server):
    add_image()
    chat_server.answers = [answer_with(content, finish_reason=reason)]
    moco("precaption", dataset.slug, ENDPOINT)
    assert suggested() == [] and cause in Job.objects.get().log


def test_options_that_a_server_refuses_are_dropped_and_an_admins_are_sent(
    dataset, add_image, moco, chat_server
):
    change_learning(dataset=dataset, endpoint_options={"logprobs": None, "reasoning_effort": "low"})
    add_image(), add_image()
    chat_server.answers = [
        (400, {}, "'max_tokens' is not supported. Use 'max_completion_tokens'."),
        (400, {}, "'temperature' does not support 0."),
        *[completion("A road.")] * 2,
    ]
    assert moco("precaption", dataset.slug, ENDPOINT)["images"] == 2
    sent = {key: value for key, value in chat_server.requests[-1].body.items() if key != "messages"}
    assert sent == {"model": "vlm", "max_completion_tokens": 300, "reasoning_effort": "low"}
    with pytest.raises(MocoError, match="JSON object"):
        change_learning(dataset=dataset, endpoint_options=[1])


def test_the_endpoint_is_told_the_prompt_the_labels_and_the_glossary(dataset, add_image, moco, chat_server):
    change_settings(dataset=dataset, glossary="truck: lorry")
    Learning.change(dataset, vlm_prompt="Name the vehicles.")
    for split in ("train", "val"):
        add_image(split=split).labels.create(name="tanker")
    chat_server.answers = [completion("A tanker on a road.")] * 2
    for split in ("train", "val"):
        moco("precaption", dataset.slug, ENDPOINT, f"--split={split}")
    told, held_out = (request.body["messages"][0]["content"][0]["text"] for request in chat_server.requests)
    assert told.startswith("Name the vehicles.") and "truck (not lorry)" in told
    assert "tanker" in told and "tanker" not in held_out


@pytest.mark.parametrize(
    ("verdict", "starts_in_box", "doubted"),
    [
        ("1. Yes", True, []),
        ("<think>1. yes?</think>**1.** No: red", False, ["a red barn"]),
        ("I see a barn.", False, None),
    ],
)
def test_the_endpoint_can_be_the_checker(
    verdict, starts_in_box, doubted, dataset, add_image, moco, chat_server
):
    Learning.change(dataset, endpoint_checks=True)
    image = add_image()
    chat_server.answers = [completion("A dog near a red barn."), completion(verdict)]
    moco("precaption", dataset.slug)
    suggestion = image.suggestions.get()
    assert "1. A dog near a red barn." in chat_server.requests[1].body["messages"][0]["content"][0]["text"]
    assert suggestion.prefill == starts_in_box
    assert doubted in (None, [suggestion.text[doubt["start"] : doubt["end"]] for doubt in suggestion.doubts])
    assert CachedCheck.objects.exists() == (
        doubted is not None
    )  # Where it gave no answer, it is asked again.
