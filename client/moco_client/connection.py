"""Requests to any route of the API: errors, pages, jobs and downloads."""

import os
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any, Self

import httpx2
from tqdm.auto import tqdm

from moco_client.answers import Job

BUSY_TRIES = 5
POLL_SECONDS = (0.1, 2.0)  # the first wait and the longest


class MocoError(Exception):
    """The server refused a request, or could not be reached. `body` is its whole answer, if it gave one."""

    def __init__(self, message: str, status: int | None = None, body: Any = None) -> None:
        super().__init__(message)
        self.status = status
        self.body = body


class JobFailed(MocoError):
    """A job failed or was cancelled. `body` is the job."""


class Connection:
    """Paths are relative to `/api/v1/`, such as `datasets/demo/images/`. Each method returns parsed JSON."""

    def __init__(
        self, url: str = "", token: str = "", *, progress: bool = True, timeout: float = 300
    ) -> None:
        """Without `url` and `token`, it takes the environment variables MOCO_URL and MOCO_TOKEN."""
        url = url or os.environ.get("MOCO_URL", "")
        token = token or os.environ.get("MOCO_TOKEN", "")
        if not url.startswith(("http://", "https://")):
            raise MocoError("Give the server's address, such as http://127.0.0.1:8000, or set MOCO_URL.")
        if not token.strip():
            raise MocoError("Give a token from your account page, or set MOCO_TOKEN.")
        self.url = url.rstrip("/").removesuffix("/api/v1")
        self.progress = progress
        headers = {"Authorization": f"Token {token.strip()}"}
        self._http = httpx2.Client(base_url=f"{self.url}/api/v1/", headers=headers, timeout=timeout)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._http.close()

    def get(self, path: str, /, **query: Any) -> Any:
        return self.request("GET", path, params=query)

    def post(self, path: str, /, **body: Any) -> Any:
        return self.request("POST", path, json=body)

    def put(self, path: str, /, **body: Any) -> Any:
        return self.request("PUT", path, json=body)

    def patch(self, path: str, /, **body: Any) -> Any:
        return self.request("PATCH", path, json=body)

    def delete(self, path: str, /, **query: Any) -> Any:
        return self.request("DELETE", path, params=query)

    def request(self, method: str, path: str, **options: Any) -> Any:
        """Send a request with HTTPX's options, such as `files`. Raise MocoError if it is refused."""
        response = self._send(method, path, **options)
        return response.json() if response.content else None

    def pages(self, path: str, /, **query: Any) -> Iterator[Any]:
        """Yield every item of a list, fetching its pages as they are needed."""
        page = self.get(path, **{"page_size": 500, **query})
        while isinstance(page, dict):
            yield from page["results"]
            if not page["next"]:
                return
            # Only the query is taken, since a server behind a proxy may not know its own address.
            page = self.request("GET", path, params=httpx2.URL(page["next"]).params)
        yield from page  # a short list comes whole

    def wait(self, job_id: int, *, timeout: float | None = None) -> dict[str, Any]:
        """Wait for a job and return its result. Raise JobFailed if it fails, and TimeoutError if it is late.

        Interrupting the wait leaves the job running. `post(f"jobs/{job_id}/cancel/")` stops it.
        """
        began = time.monotonic()
        pause = POLL_SECONDS[0]
        with self.bar() as bar:
            while True:
                job: Job = self.get(f"jobs/{job_id}/")
                if job["status"] == "done":
                    return job["result"]
                if job["status"] in ("failed", "cancelled"):
                    raise JobFailed(job["error"] or f"{job['title']} was cancelled.", body=job)
                if timeout is not None and time.monotonic() - began > timeout:
                    raise TimeoutError(f"Job {job_id} is still {job['status']} after {timeout:g} seconds.")
                stage = "waiting for a worker" if job["status"] == "queued" else job["stage"]
                bar.total = job["total"] or None
                bar.n = job["done"]
                bar.set_description(f"{job['title']} ({stage})" if stage else job["title"])
                time.sleep(pause)
                pause = min(1.3 * pause, POLL_SECONDS[1])

    def download(self, path: str, to: str | os.PathLike[str], /, **query: Any) -> Path:
        """Stream a file to disk, and return its path. A download that is cut short leaves no file."""
        target = Path(to).expanduser()
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(f"{target.name}.partial")
        try:
            with closing(self._send("GET", path, params=query, stream=True)) as response:
                size = int(response.headers.get("Content-Length", 0)) or None
                with draft.open("wb") as file, self.bar(target.name, size, "B") as bar:
                    for chunk in response.iter_bytes():
                        bar.update(file.write(chunk))
            return draft.replace(target)
        except httpx2.TransportError as error:
            raise MocoError(f"The download from {self.url} was cut short: {error}") from error
        finally:
            draft.unlink(missing_ok=True)

    def bar(self, title: str = "", total: int | None = None, unit: str = "") -> tqdm:
        """Return a progress bar, which stays hidden if `progress` is off."""
        return tqdm(
            desc=title, total=total, unit=unit, unit_scale=bool(unit), leave=False, disable=not self.progress
        )

    def _send(self, method: str, path: str, stream: bool = False, **options: Any) -> httpx2.Response:
        if "://" in path:
            raise MocoError("Give a path below /api/v1/, not a whole address.")
        for tries_left in reversed(range(BUSY_TRIES)):
            try:
                response = self._http.send(self._http.build_request(method, path, **options), stream=stream)
                if response.is_success:
                    return response
                response.read()
            except httpx2.TransportError as error:
                raise MocoError(f"No answer from {self.url}: {error}") from error
            if response.status_code != 503 or not tries_left:
                break
            time.sleep(POLL_SECONDS[1])
        is_json = response.headers.get("Content-Type", "").startswith("application/json")
        body = response.json() if is_json else {}
        message = (
            body.get("detail") or f"{response.url} answered {response.status_code} {response.reason_phrase}."
        )
        raise MocoError(message, response.status_code, body)
