"""Running `spacy-uq label` in a thread, and talking to it as its page does."""

import http.client
import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from unittest import mock
from urllib.parse import urlencode, urlsplit

from spacy_uq import commands


def until(condition, seconds=600):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


def saved(folder="work"):
    lines = Path(folder, "labels.jsonl").read_bytes().splitlines()
    return list(map(json.loads, lines))


class Client:
    def __init__(self, url):
        self.url, parts = url, urlsplit(url)
        self.port, self.token = parts.port, parts.query.removeprefix("token=")

    def send(self, method, path, body=None, headers=None):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        try:
            connection.request(method, path, body, headers or {})
            response = connection.getresponse()
            return response.status, response.read()
        finally:
            connection.close()

    def ask(self, path, body=None, status=200, **query):
        path = f"/api/{path}?{urlencode(query | {'token': self.token})}"
        sent = ("GET", path) if body is None else ("POST", path, json.dumps(body))
        found, reply = self.send(*sent)
        assert found == status, reply
        return json.loads(reply)

    def answer(self, card, answer, was=None, status=200):
        return self.ask("answer", {"key": card["key"], "answer": answer, "was": was}, status)

    def label(self, count, answer_to):
        card = self.ask("next")["card"]
        for _ in range(count):
            card = self.answer(card, answer_to(card["text"]))["card"]
        return card

    def settled(self):
        """The status, once the model has caught up."""

        def status():
            found = self.ask("status")["status"]
            assert not found["problem"].endswith("saved."), found["problem"]
            return found["is_current"] and not found["activity"] and found

        return until(status)


@contextmanager
def labelling(inbox, folder="work", **options):
    """Yield a client of the running command, which found its URL as a browser does."""
    opened = threading.Event()
    with mock.patch("webbrowser.open", lambda _: opened.set()), ThreadPoolExecutor(1) as pool:
        running = pool.submit(commands.label, inbox, folder, **{"lang": "en"} | options)
        until(lambda: opened.is_set() or (running.done() and running.result()))
        redirect = Path(folder, "open-page.html")
        client = Client(redirect.read_text().partition("url=")[2].rstrip('">'))
        try:
            assert redirect.stat().st_mode & 0o077 == 0
            yield client
        finally:
            if not running.done():
                client.ask("close", {})
            running.result()
