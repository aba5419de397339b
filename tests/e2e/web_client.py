"""Talks to `drover web`, and holds every reply to the OpenAPI file."""

import http.client
import json
import re
import socket
import subprocess
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import jsonschema

from harness import TIMEOUT_S

STATIC = Path(__file__).resolve().parents[2] / "src" / "web" / "static"
OPENAPI = json.loads((STATIC / "openapi.json").read_text())


def strict(schema):
    """Without references, and allowing no key that it does not name.

    The file itself allows them, so that clients made from it work with later releases.
    """
    if isinstance(schema, list):
        return [strict(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    if "$ref" in schema:
        _, _, kind, name = schema["$ref"].split("/")
        return strict(OPENAPI["components"][kind][name])
    if "allOf" in schema:
        first, second = strict(schema["allOf"])
        return {**first, "required": first["required"] + second["required"],
                "properties": first["properties"] | second["properties"]}
    closed = {"additionalProperties": False} if "properties" in schema else {}
    return closed | {key: strict(value) for key, value in schema.items()}


def check(value, schema):
    jsonschema.Draft202012Validator(strict(schema)).validate(value)
    return value


@dataclass
class Reply:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


def check_reply(method, target, reply):
    path = re.sub(r"^/api/v1/jobs/[^/]+", "/api/v1/jobs/{id}", urlsplit(target).path)
    operation = OPENAPI["paths"].get(path, {}).get(method.lower())
    if operation is None:
        assert reply.status >= 400 or not path.startswith("/api/"), f"{path} is not described"
        return
    responses = operation["responses"]
    assert str(reply.status) in responses or reply.status >= 400
    content = strict(responses.get(str(reply.status), responses["default"]))["content"]
    schema = content[reply.headers.get_content_type()]["schema"]
    if reply.headers.get_content_type() == "application/json":
        jsonschema.Draft202012Validator(schema).validate(reply.json)


class Web:
    def __init__(self, process):
        self.process = process
        line = process.stdout.readline()
        assert line, process.stderr.read()
        announced = json.loads(line)
        self.link = announced["url"]
        self.token = announced["token"]
        self.port = urlsplit(self.link).port

    @contextmanager
    def open(self, target, method="GET", body=None, headers=None):
        """A response to read from. A header set to None is left out."""
        headers = {"Authorization": f"Bearer {self.token}", **(headers or {})}
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=TIMEOUT_S)
        with closing(connection):
            connection.request(method, target, body,
                               {name: value for name, value in headers.items() if value})
            with connection.getresponse() as response:
                yield response

    def request(self, target, method="GET", **options):
        with self.open(target, method, **options) as response:
            reply = Reply(response.status, response.headers, response.read())
        check_reply(method, target, reply)
        return reply

    def call(self, path, method="GET", status=200, **options):
        reply = self.request(f"/api/v1/{path}", method, **options)
        assert reply.status == status, reply.body
        return reply

    def get(self, path):
        return self.call(path).json

    def error(self, status, path, method="GET", **options):
        return self.call(path, method, status, **options).json["error"]

    def metrics(self):
        """Checked by promtool. Names are without `drover_` and without a worker's labels."""
        text = self.request("/metrics").body.decode()
        subprocess.run(["promtool", "check", "metrics"], input=text, text=True, check=True)
        return {re.sub(r"\{worker.*\}", "", name): float(value)
                for name, value in re.findall(r"(?m)^drover_(\S+) (\S+)$", text)}

    def connect(self):
        return socket.create_connection(("127.0.0.1", self.port), timeout=TIMEOUT_S)


@contextmanager
def serving(drover, *arguments, **options):
    with drover.start("web", "--json", *arguments, **options) as process:
        try:
            yield Web(process)
        finally:
            process.terminate()
            try:
                process.wait(TIMEOUT_S)
            finally:
                process.kill()
        assert (process.returncode, process.stderr.read()) == (0, "")


def next_event(stream):
    """The id and the data of the next Server-Sent Event, or None at the end."""
    fields = {}
    for line in stream:
        name, _, value = line.decode().rstrip("\n").partition(": ")
        if line == b"\n" and "data" in fields:
            schema = OPENAPI["components"]["schemas"]["Event"]
            return fields.get("id"), check(json.loads(fields["data"]), schema)
        fields[name] = value
    return None
