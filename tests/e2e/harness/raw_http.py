"""A scripted SQS whose replies a test turns into bytes itself."""

import json

from harness.scripted_sqs import ScriptedSqs


class RawSqs(ScriptedSqs):
    """`render(body)` yields the pieces of each reply, status line and headers included."""

    def __init__(self, render):
        super().__init__()

        class Handler(self.RequestHandlerClass):
            def write(self, reply):
                for piece in render(json.dumps(reply.body).encode()):
                    self.wfile.write(piece)

        self.RequestHandlerClass = Handler
