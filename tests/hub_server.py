"""A small stand-in for the Hub on loopback, which the real `huggingface_hub` client talks to."""

import base64
import hashlib
import json
import re
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit


@dataclass(kw_only=True)
class Repository:
    private: bool = False
    files: dict = field(default_factory=dict)
    gated: bool = False  # anyone sees that it exists, and nobody gets its files
    read_only: bool = False
    commits: dict = field(default_factory=dict)  # the files of each commit whose hash a client was told
    branches: dict = field(default_factory=dict)  # the files pushed to any branch but main
    after_download: Callable = lambda: None

    @property
    def sha(self):
        sha = hashlib.sha1(repr(sorted((name, etag(data)) for name, data in self.files.items())).encode()).hexdigest()
        self.commits[sha] = dict(self.files)
        return sha


def etag(data):
    return hashlib.sha1(b"blob %d\0" % len(data) + data).hexdigest()


class Hub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.repositories = {}  # "owner/name", or "datasets/owner/name"
        self.outage = None  # an HTTP status to answer everything with, or "hang up"
        threading.Thread(target=self.serve_forever, daemon=True).start()


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def reply(self, body, status=200, **headers):
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(data), **headers}.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(data)

    def route(self):
        path, body = unquote(urlsplit(self.path).path), self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.server.outage:
            return None if self.server.outage == "hang up" else self.reply({"error": "Not now"}, self.server.outage)
        if path == "/api/validate-yaml":
            if "license: homemade" in json.loads(body)["content"]:
                return self.reply({"errors": [{"message": '"license" must be one of [apache-2.0, mit]'}]}, 400)
            return self.reply({})
        if path == "/api/repos/create":
            request = json.loads(body)
            name = f"{request['organization'] or 'you'}/{request['name']}"
            private = request.get("private") or request.get("visibility") == "private"
            self.server.repositories.setdefault(name, Repository(private=bool(private)))
            return self.reply({"url": f"{self.server.url}/{name}"})
        match = re.fullmatch(
            r"(?:/api)?/(?:models/)?((?:datasets/)?[^/]+/[^/]+)(?:/([^/]+)(?:/([^/]+)(?:/(.*))?)?)?", path
        )
        if not match or match[1] not in self.server.repositories:
            return self.reply({"error": "Repository not found"}, 404, X_Error_Code="RepoNotFound")
        name, action, self.at, file = match.groups()
        repository = self.server.repositories[name]
        if repository.gated and action == "resolve":
            return self.reply({"error": "Access is restricted"}, 403, X_Error_Code="GatedRepo")
        if repository.read_only and action in ("preupload", "commit"):
            return self.reply({"error": "You have read access only"}, 403, X_Error_Message="You have read access only")
        return getattr(self, (action or "revision").replace("-", "_"))(name, repository, file, body)

    do_GET = do_HEAD = do_POST = route

    def revision(self, name, repository, file, body):
        siblings = [{"rfilename": path} for path in repository.files]
        self.reply(
            {
                "id": name.removeprefix("datasets/"),
                "sha": repository.sha,
                "private": repository.private,
                "siblings": siblings,
            }
        )

    def tree(self, name, repository, folder, body):
        if folder:
            return self.reply({"error": "Entry not found"}, 404, X_Error_Code="EntryNotFound")
        return self.reply(
            [
                {"type": "file", "path": path, "size": len(data), "oid": etag(data)}
                for path, data in repository.files.items()
            ]
        )

    def paths_info(self, name, repository, file, body):
        asked = unquote(body.decode())
        self.reply(
            [
                {"type": "file", "path": path, "size": len(data), "oid": etag(data)}
                for path, data in repository.files.items()
                if path in asked
            ]
        )

    def discussions(self, name, repository, file, body):
        self.reply({"discussions": [], "count": 0, "start": 0})

    def branch(self, name, repository, file, body):
        repository.branches.setdefault(self.at, {})
        self.reply({})

    def resolve(self, name, repository, file, body):
        sha = self.at if self.at in repository.commits else repository.sha
        if (data := repository.commits[sha].get(file)) is None:
            return self.reply({"error": "Entry not found"}, 404, X_Error_Code="EntryNotFound", X_Repo_Commit=sha)
        if self.command == "GET":
            repository.after_download()
        headers = {"ETag": f'"{etag(data)}"', "X_Repo_Commit": sha}
        if span := re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", "")):
            return self.reply(data[int(span[1]) : int(span[2] or len(data)) + 1], 206, **headers)
        return self.reply(data, **headers)

    def preupload(self, name, repository, file, body):
        self.reply(
            {
                "files": [
                    {"path": each["path"], "uploadMode": "regular", "shouldIgnore": False}
                    for each in json.loads(body)["files"]
                ]
            }
        )

    def commit(self, name, repository, file, body):
        files = repository.files if self.at == "main" else repository.branches[self.at]
        for line in map(json.loads, body.splitlines()):
            if line["key"] == "file":
                files[line["value"]["path"]] = base64.b64decode(line["value"]["content"])
        self.reply({"commitUrl": f"{self.server.url}/{name}/commit/{repository.sha}", "commitOid": repository.sha})
