"""FIFO queues that deliver several messages of a group at once, and in order, as SQS does.

fauxqs delivers one for each group, and moto skips ahead in a group whose leases have expired.
"""

from harness.scripted_sqs import RefusedError, ScriptedSqs


class ScriptedFifo(ScriptedSqs):
    """Every queue is FIFO. Nothing is deduplicated."""

    def create(self, name, **attributes):
        return super().create(name, **{"FifoQueue": "true", **attributes})

    @staticmethod
    def _send(queue, entry):
        if "DelaySeconds" in entry or not {"MessageGroupId", "MessageDeduplicationId"} <= {*entry}:
            raise RefusedError("InvalidParameterValue")
        return ScriptedSqs._send(queue, entry)

    def _visible(self, queue):
        visible = super()._visible(queue)
        locked = {m.entry["MessageGroupId"] for m in queue.messages if m not in visible}
        return [message for message in visible if message.entry["MessageGroupId"] not in locked]

    @staticmethod
    def _delivery(message):
        delivery = ScriptedSqs._delivery(message)
        for name in ("MessageGroupId", "MessageDeduplicationId"):
            delivery["Attributes"][name] = message.entry[name]
        return delivery
