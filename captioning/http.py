"""HTTP requests from a job to a service that an admin named, with retries and cancellation."""

import json
import re
import threading
from concurrent.futures import Future, wait
from typing import Any, NamedTuple
from urllib.parse import quote, unquote
from urllib.request import getproxies, proxy_bypass

import urllib3

from moco_common.errors import MocoError
from worker.context import JobContext

TRIES = 5
FIRST_PAUSE_SECONDS = 1.0
MAX_PAUSE_SECONDS = 300
MAX_ANSWER_BYTES = 5_000_000
SHORT_KEY_LENGTH = 8  # A shorter key can be part of an ordinary word.
RETRIED_STATUSES = frozenset([408, 429, *range(500, 600)])


class Answer(NamedTuple):
    status: int
    body: bytes


def send(job: JobContext, method: str, url: str, **options: Any) -> Answer:
    """Send a request, and try again while the server is busy or silent. `options` go to urllib3.

    A redirect is returned and not followed, so images and keys go only to the address that was given.
    """
    abandoned = threading.Event()
    answer = Future[Answer]()

    class Retry(urllib3.Retry):
        def is_retry(self, method: str, status_code: int, has_retry_after: bool = False) -> bool:
            # Wikipedia says "come back later" with status 200 and this header.
            return status_code in RETRIED_STATUSES or (status_code == 200 and has_retry_after)

        def sleep(self, response: Any = None) -> None:
            asked = response.headers.get("Retry-After", "") if response else ""
            pause = int(asked) if asked.isdecimal() else FIRST_PAUSE_SECONDS * 2 ** (len(self.history) - 1)
            if abandoned.wait(min(pause, MAX_PAUSE_SECONDS)):
                raise InterruptedError

    def fetch() -> None:
        try:
            with _pool(url) as pool:
                retry = Retry(TRIES - 1, allowed_methods=None)
                got = pool.request(
                    method, url, retries=retry, redirect=False, preload_content=False, **options
                )
                answer.set_result(Answer(got.status, got.read(MAX_ANSWER_BYTES)))
        except Exception as error:
            answer.set_exception(error)

    # In a thread, so that a cancel need not wait for a server that hangs.
    threading.Thread(target=fetch, daemon=True).start()
    try:
        while not wait([answer], timeout=0.5).done:
            job.check_cancelled()
        return _without_key(answer.result(), options.get("headers", {}))
    except urllib3.exceptions.MaxRetryError as error:
        raise MocoError(f"{url} did not answer: {error.reason}. It was tried {TRIES} times.") from error
    except urllib3.exceptions.HTTPError as error:
        raise MocoError(f"The request to {url} failed: {error}.") from error
    finally:
        abandoned.set()


def _without_key(answer: Answer, headers: dict[str, str]) -> Answer:
    """Blank out the request's key, which a refusal often repeats, before it can reach a log or an inbox."""
    key = headers.get("Authorization", "").partition(" ")[2]
    if answer.status < 300 or not key:
        return answer
    in_json = json.dumps(key)[1:-1]
    spellings = key, in_json, in_json.replace("/", r"\/"), quote(key, safe="")
    pattern = "|".join(map(re.escape, spellings))
    if len(key) < SHORT_KEY_LENGTH:
        pattern = rf"(?<!\w)(?:{pattern})(?!\w)"
    body = re.sub(pattern.encode(), b"[the key]", answer.body)
    return Answer(answer.status, body)


def _pool(url: str) -> urllib3.PoolManager:
    """Connect through the proxy that the environment names for this address, if it names one."""
    address = urllib3.util.parse_url(url)
    if not (proxy := getproxies().get(address.scheme or "")) or proxy_bypass(address.netloc or ""):
        return urllib3.PoolManager()
    login = urllib3.make_headers(proxy_basic_auth=unquote(urllib3.util.parse_url(proxy).auth or "") or None)
    return urllib3.ProxyManager(proxy, proxy_headers=login)
