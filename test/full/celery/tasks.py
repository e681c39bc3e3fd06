"""A Celery app whose task fails while LEDGER is "closed", and fails after one retry while it is "busy".

Otherwise it retries itself once, and then completes.
"""

import os

from celery import Celery
from kombu import Exchange, Queue

app = Celery("tasks", broker=os.environ["AMQP_URL"])
app.conf.task_default_queue = "invoices"
app.conf.task_queues = [
    Queue(
        "invoices",
        Exchange("invoices"),
        routing_key="invoices",
        queue_arguments={"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "invoices.dlq"},
    )
]
# Remote control needs a transient queue, which RabbitMQ 4.3 refuses by default.
app.conf.worker_enable_remote_control = False
if os.environ.get("REJECT_FAILURES"):
    app.conf.task_acks_late = True
    app.conf.task_acks_on_failure_or_timeout = False


@app.task(bind=True)
def invoice(self, order):
    if os.environ["LEDGER"] == "closed":
        raise RuntimeError("the ledger is closed")
    if os.environ["LEDGER"] == "busy":
        print(f"order {order} found it busy on retry {self.request.retries}")
        raise self.retry(exc=RuntimeError("the ledger is busy"), countdown=0, max_retries=1)
    if self.request.retries == 0:
        raise self.retry(countdown=0)
    return f"invoiced {order} after {self.request.retries} retry"
