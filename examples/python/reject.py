"""A pika consumer that only rejects. See docs/other-languages.md.

    lazaret apply ../go/queues.yaml
    LEDGER=closed python3 reject.py    # rejects every order into invoices.dlq
"""

import logging
import os

import pika


def invoice(body):
    if os.environ.get("LEDGER") == "closed":
        raise RuntimeError("the ledger is closed")
    print("invoiced", body.decode(), flush=True)


channel = pika.BlockingConnection(pika.URLParameters(os.environ["AMQP_URL"])).channel()
channel.basic_qos(prefetch_count=10)
for delivery, properties, body in channel.consume("invoices"):
    try:
        invoice(body)
    except Exception as error:
        # The broker records no error, so this line is the only trace of it.
        logging.warning("rejecting %s: %s", properties.message_id, error)
        channel.basic_reject(delivery.delivery_tag, requeue=False)
    else:
        channel.basic_ack(delivery.delivery_tag)
