"""moto as an empty AWS account, with the faults of CloudWatch Logs that moto itself lacks."""

import json
import random
import re
import threading
import time
from contextlib import contextmanager
from datetime import datetime
from email.utils import formatdate
from uuid import uuid4

import boto3
import httpx
from moto.moto_server.werkzeug_app import DomainDispatcherApplication, create_backend_app
from werkzeug import Request, Response
from werkzeug.serving import WSGIRequestHandler, make_server

from tests.servers.support import wait_for

REGION = "eu-west-1"
RDS_PREFIX = "%t:%r:%u@%d:[%p]:"
_SECOND = re.compile(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d")


class Account:
    """`env` keeps boto3 to this server. The attributes below it may be changed at any time."""

    def __init__(self):
        self.env = {
            "AWS_ACCESS_KEY_ID": "testing",
            "AWS_SECRET_ACCESS_KEY": "testing",
            "AWS_DEFAULT_REGION": REGION,
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": "/dev/null",
            "AWS_SHARED_CREDENTIALS_FILE": "/dev/null",
        }
        self.ahead = 0  # seconds by which the service's clock leads ours
        self.upload_age = 0  # seconds by which new uploads' ingestion times are put back
        self.page_size = 10_000
        self.shuffle = False  # events come in any order, among empty and repeated pages
        self.throttle = 0.0  # the share of searches that are refused
        self.errors = {}  # the error code for an operation, or for a log group's searches
        self.throttled = 0
        self._moto = DomainDispatcherApplication(create_backend_app)
        self._lock = threading.Lock()
        self._random = random.Random(1)
        self._pages = {}
        self._ingested = {}  # by moto's own ingestion time

    def client(self, service):
        keys = {"aws_access_key_id": "testing", "aws_secret_access_key": "testing"}
        url = self.env["AWS_ENDPOINT_URL"]
        return boto3.Session().client(service, REGION, endpoint_url=url, **keys)

    def now(self):
        return time.time() + self.ahead

    def upload(self, group, stream, events):
        """`events` are pairs of seconds and text. The group and the stream are made if missing."""
        logs = self.logs
        for create, names in (
            (logs.create_log_group, {}),
            (logs.create_log_stream, {"logStreamName": stream}),
        ):
            try:
                create(logGroupName=group, **names)
            except logs.exceptions.ResourceAlreadyExistsException:
                continue
        events = [{"timestamp": int(at * 1000), "message": text} for at, text in events]
        for start in range(0, len(events), 1000):
            answer = logs.put_log_events(
                logGroupName=group, logStreamName=stream, logEvents=events[start : start + 1000]
            )
            assert not answer.get("rejectedLogEventsInfo")

    def __call__(self, environ, start_response):
        with self._lock:
            return self._answer(Request(environ))(environ, start_response)

    def _answer(self, request):
        operation = request.headers.get("X-Amz-Target", "").rpartition(".")[2]
        if operation != "FilterLogEvents":
            if code := self.errors.get(operation):
                return _error(code)
            began = time.time()
            response = Response.from_app(self._moto, request.environ, buffered=True)
            if operation == "PutLogEvents":
                shift = int((self.ahead - self.upload_age) * 1000)
                for moment in range(int(began * 1000), int(time.time() * 1000) + 1):
                    self._ingested[moment] = moment + shift
                wait_for(lambda: time.time() * 1000 >= moment + 1)
            return response
        search = json.loads(request.get_data())
        if code := self.errors.get(operation) or self.errors.get(search["logGroupName"]):
            return _error(code)
        if self._random.random() < self.throttle:
            self.throttled += 1
            return _error("ThrottlingException")
        pages = self._pages.pop(search.get("nextToken"), None) or self._search(request, search)
        body = {"events": pages.pop(0)}
        if pages:
            body["nextToken"] = uuid4().hex
            self._pages[body["nextToken"]] = pages
        return Response(json.dumps(body))

    def _search(self, request, search):
        events = []
        while True:
            again = Request.from_values(
                method="POST", headers=dict(request.headers), data=json.dumps(search)
            )
            found = Response.from_app(self._moto, again.environ, buffered=True).get_json(True)
            events += found["events"]
            if not found.get("nextToken"):
                break
            search = search | {"nextToken": found["nextToken"]}
        for event in events:
            event["ingestionTime"] = self._ingested[event["ingestionTime"]]
        events.sort(key=lambda event: event["timestamp"])
        size = self.page_size
        pages = [events[start : start + size] for start in range(0, len(events) + 1, size)]
        if self.shuffle and events:
            pages += [[], self._random.choice(pages)]
            self._random.shuffle(pages)
        return pages


def _error(code):
    return Response(json.dumps({"__type": code, "message": "refused by the test"}), 400)


def rds_events(log):
    """A stderr log as RDS uploads it: an event for each line that has the prefix."""
    records = re.split(rf"\n(?={_SECOND.pattern})", log.rstrip("\n"))
    events = [(datetime.fromisoformat(f"{it[:19]}Z").timestamp(), it) for it in records]
    return sorted(events, key=lambda event: event[0])


@contextmanager
def aws():
    account = Account()

    class Handler(WSGIRequestHandler):
        def date_time_string(self, timestamp=None):
            return formatdate(account.now(), usegmt=True)

        def log(self, *_):
            pass

    server = make_server("127.0.0.1", 0, account, threaded=True, request_handler=Handler)
    url = account.env["AWS_ENDPOINT_URL"] = f"http://127.0.0.1:{server.server_port}"
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    account.logs = account.client("logs")
    try:
        yield account
    finally:
        httpx.post(f"{url}/moto-api/reset", trust_env=False)
        server.shutdown()
