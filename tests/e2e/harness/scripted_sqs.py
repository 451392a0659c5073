"""A small SQS that enforces the limits which emulators skip, and fails when a test says so."""

import hashlib
import json
import re
import threading
import time
import uuid
from dataclasses import dataclass, field

from harness.http_stub import HttpStub, Reply

MIB = 1024 * 1024
FORBIDDEN = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


def md5(text):
    return hashlib.md5(text.encode()).hexdigest()


def error(code, status=400, message="scripted", headers=None):
    return Reply({"__type": f"com.amazonaws.sqs#{code}", "message": message}, status, headers or {})


class RefusedError(Exception):
    """Carries an SQS error code."""


def size_of(entry):
    attributes = entry.get("MessageAttributes", {})
    return len(entry["MessageBody"].encode()) + sum(
        len(name) + len("".join(value.values()).encode()) for name, value in attributes.items()
    )


@dataclass
class Stored:
    entry: dict
    visible_at: float
    sent_at: float
    id: str = field(default_factory=lambda: str(uuid.uuid4()))
    receives: int = 0
    received_at: float = 0
    receipt: str = ""


@dataclass
class Queue:
    attributes: dict
    messages: list = field(default_factory=list)

    @property
    def bodies(self):
        return [message.entry["MessageBody"] for message in self.messages]


class ScriptedSqs(HttpStub):
    """Standard queues only.

    `script(request)` sees each request first. It gives a Reply, SILENCE or RESET, or None to let
    the request through; `handle(request)` is the ordinary answer, for a script to alter.
    """

    def __init__(self, tls=None):
        super().__init__(lambda request: self.script(request) or self.handle(request), tls)
        self.script = lambda request: None
        self.queues = {}
        self.changed = threading.Condition()

    def create(self, name, **attributes):
        self.queues[name] = Queue(
            {
                "VisibilityTimeout": "30",
                "MaximumMessageSize": str(MIB),
                "QueueArn": f"arn:aws:sqs:us-east-1:000000000000:{name}",
                **{key: str(value) for key, value in attributes.items()},
            }
        )
        return self.queues[name]

    def url_of(self, name):
        return f"{self.url}/000000000000/{name}"

    def calls(self, action):
        return [request for request in self.requests if request.action == action]

    def handle(self, request):
        body = request.json
        name = body.get("QueueName") or body.get("QueueUrl", "").rpartition("/")[2]
        with self.changed:
            try:
                if request.action == "CreateQueue" and name not in self.queues:
                    self.create(name, **body.get("Attributes", {}))
                if name not in self.queues:
                    raise RefusedError("QueueDoesNotExist")
                return Reply(self._perform(request.action, name, body))
            except RefusedError as refused:
                return error(str(refused))
            finally:
                self.changed.notify_all()

    def _perform(self, action, name, body):
        queue = self.queues[name]
        match action:
            case "GetQueueUrl" | "CreateQueue":
                return {"QueueUrl": self.url_of(name)}
            case "GetQueueAttributes":
                return {"Attributes": {**queue.attributes, **self._counts(queue)}}
            case "ReceiveMessage":
                return self._receive(queue, body)
            case "SendMessageBatch":
                if sum(map(size_of, body["Entries"])) > MIB:
                    raise RefusedError("BatchRequestTooLong")
                return self._batch(self._send, queue, body)
            case "DeleteMessageBatch":
                return self._batch(self._delete, queue, body)
            case "ChangeMessageVisibilityBatch":
                return self._batch(self._change_visibility, queue, body)
        raise RefusedError("UnsupportedOperation")

    @staticmethod
    def _batch(operation, queue, body):
        if not 1 <= len(body["Entries"]) <= 10:
            raise RefusedError("TooManyEntriesInBatchRequest")
        reply = {"Successful": [], "Failed": []}
        for entry in body["Entries"]:
            try:
                reply["Successful"].append({"Id": entry["Id"], **operation(queue, entry)})
            except RefusedError as code:
                reply["Failed"].append({"Id": entry["Id"], "Code": str(code), "SenderFault": True})
        return reply

    @staticmethod
    def _send(queue, entry):
        text, delay = entry["MessageBody"], entry.get("DelaySeconds", 0)
        if not text or FORBIDDEN.search(text):
            raise RefusedError("InvalidMessageContents")
        too_large = size_of(entry) > int(queue.attributes["MaximumMessageSize"])
        if too_large or delay > 900 or len(entry.get("MessageAttributes", {})) > 10:
            raise RefusedError("InvalidParameterValue")
        queue.messages.append(Stored(entry, time.time() + delay, time.time()))
        return {"MessageId": queue.messages[-1].id, "MD5OfMessageBody": md5(text)}

    @staticmethod
    def _delete(queue, entry):
        queue.messages = [m for m in queue.messages if m.receipt != entry["ReceiptHandle"]]
        return {}

    @staticmethod
    def _change_visibility(queue, entry):
        until = time.time() + entry["VisibilityTimeout"]
        message = next((m for m in queue.messages if m.receipt == entry["ReceiptHandle"]), None)
        if message is None or until > message.received_at + 43_200:
            raise RefusedError("InvalidParameterValue")
        message.visible_at = until
        return {}

    @staticmethod
    def _counts(queue):
        hidden = [message for message in queue.messages if message.visible_at > time.time()]
        in_flight = sum(message.receives > 0 for message in hidden)
        return {
            "ApproximateNumberOfMessages": str(len(queue.messages) - len(hidden)),
            "ApproximateNumberOfMessagesNotVisible": str(in_flight),
            "ApproximateNumberOfMessagesDelayed": str(len(hidden) - in_flight),
        }

    def _visible(self, queue):
        policy = json.loads(queue.attributes.get("RedrivePolicy", "{}"))
        visible = [message for message in queue.messages if message.visible_at <= time.time()]
        for message in [m for m in visible if policy and m.receives >= policy["maxReceiveCount"]]:
            visible.remove(message)
            queue.messages.remove(message)
            self.queues[policy["deadLetterTargetArn"].rpartition(":")[2]].messages.append(message)
        return visible

    def _receive(self, queue, body):
        deadline = time.time() + body.get("WaitTimeSeconds", 0)
        while not (visible := self._visible(queue)):
            if time.time() >= deadline or self.closed.is_set():
                return {}
            self.changed.wait(0.05)
        taken = visible[: body.get("MaxNumberOfMessages", 1)]
        for message in taken:
            message.receives += 1
            message.received_at = time.time()
            message.visible_at = time.time() + body["VisibilityTimeout"]
            message.receipt = str(uuid.uuid4())
        return {"Messages": [self._delivery(message) for message in taken]}

    @staticmethod
    def _delivery(message):
        return {
            "MessageId": message.id,
            "ReceiptHandle": message.receipt,
            "Body": message.entry["MessageBody"],
            "MD5OfBody": md5(message.entry["MessageBody"]),
            "MessageAttributes": message.entry.get("MessageAttributes", {}),
            "Attributes": {
                "ApproximateReceiveCount": str(message.receives),
                "SentTimestamp": str(int(message.sent_at * 1000)),
            },
        }
