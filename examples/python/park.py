"""A pika consumer that retries through a reject loop, and then parks with its error. See docs/other-languages.md.

    lazaret apply ../loop.yaml
    LEDGER=closed ATTEMPTS=3 python3 park.py

With ATTEMPTS=1 it parks the first failure, and needs no loop.
"""

import logging
import os
from datetime import datetime, timezone

import pika

QUEUE = "invoices"
DLQ = "invoices.dlq"
ATTEMPTS = int(os.environ.get("ATTEMPTS", "3"))


def invoice(body):
    if os.environ.get("LEDGER") == "closed":
        raise RuntimeError("the ledger is closed")
    print("invoiced", body.decode(), flush=True)


def rejections(delivery, properties):
    """How often this queue has rejected the message, and the exchange and routing key that it first came by."""
    for death in (properties.headers or {}).get("x-death", []):
        if death["queue"] == QUEUE and death["reason"] == "rejected":
            return int(death["count"]), death["exchange"], death["routing-keys"][0]
    return 0, delivery.exchange, delivery.routing_key


def park(channel, delivery, properties, body, error):
    """Returns once the DLQ holds a copy. Raises if the DLQ is missing or refuses it."""
    count, exchange, routing_key = rejections(delivery, properties)
    headers = dict(properties.headers or {})
    if headers.get("lazaret-queue") != QUEUE:  # A replayed message has its publisher's route already.
        headers.update({"lazaret-queue": QUEUE, "lazaret-exchange": exchange, "lazaret-routing-key": routing_key})
    headers["lazaret-error-type"] = type(error).__name__
    headers["lazaret-error-message"] = str(error)[:500]
    headers["lazaret-attempt"] = str(count + 1)
    headers["lazaret-reason"] = "exhausted"
    headers["lazaret-failed-at"] = datetime.now(timezone.utc).isoformat(timespec="milliseconds")
    headers["lazaret-parked-in"] = DLQ
    headers.pop("CC", None)  # It would send the copy to more queues.
    properties.headers = headers
    properties.delivery_mode = 2
    properties.expiration = None  # The copy would expire in the DLQ.
    properties.user_id = None  # The broker refuses another user's.
    channel.basic_publish("", DLQ, body, properties, mandatory=True)


channel = pika.BlockingConnection(pika.URLParameters(os.environ["AMQP_URL"])).channel()
channel.confirm_delivery()
channel.basic_qos(prefetch_count=10)
for delivery, properties, body in channel.consume(QUEUE):
    try:
        invoice(body)
    except Exception as error:
        attempt = rejections(delivery, properties)[0] + 1
        logging.warning("attempt %d of %s failed: %s", attempt, properties.message_id, error)
        if attempt < ATTEMPTS:
            channel.basic_reject(delivery.delivery_tag, requeue=False)
            continue
        park(channel, delivery, properties, body, error)
    channel.basic_ack(delivery.delivery_tag)
