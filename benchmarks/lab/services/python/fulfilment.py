"""The fulfilment service: it takes each order from the queue, prints its label and records the shipment."""

import json
import logging
import os
import threading
import time
from pathlib import Path

import pika
import psycopg2
import server
import switches
from fastapi import FastAPI

import peers  # noqa: F401 (it resolves the broker's name)

PREFETCH = 10
RETRY_PAUSE = 0.25
LABEL = bytes(32768)

log = logging.getLogger("fulfilment")
database = psycopg2.connect(os.environ["LAB_DSN"])
database.autocommit = True
shipped = Path(os.environ["LAB_SHIPPED"]).open("a", buffering=1)  # noqa: SIM115


def ship(order):
    while switches.size("stalled_consumer"):
        time.sleep(0.1)
    time.sleep(0.02 + switches.size("slow_consumer"))
    label = Path(os.environ["LAB_SPOOL"]) / f"{order}.pdf"
    try:
        label.write_bytes(LABEL)
    finally:
        label.unlink(missing_ok=True)
    with database.cursor() as cursor:
        cursor.execute("INSERT INTO parcels (order_id) VALUES (%s)", (order,))
    log.info("Order %s shipped", order)
    shipped.write(f"{order},{time.time():.3f}\n")


def handle(channel, delivery, _properties, body):
    try:
        ship(json.loads(body)["order"])
    except (OSError, ValueError) as error:
        log.exception("Could not handle message")
        time.sleep(RETRY_PAUSE)
        # A malformed message is dropped once its fault ends, as an operator would drop it.
        again = isinstance(error, OSError) or switches.size("poison_message") > 0
        channel.basic_nack(delivery.delivery_tag, requeue=again)
    else:
        channel.basic_ack(delivery.delivery_tag)


# Without heartbeats, a stalled handler keeps its connection and its messages.
connection = pika.BlockingConnection(pika.URLParameters(os.environ["LAB_BROKER"] + "?heartbeat=0"))
channel = connection.channel()
channel.basic_qos(prefetch_count=PREFETCH)
channel.basic_consume("shipments", handle)
consumer = threading.Thread(target=channel.start_consuming)
consumer.start()
server.run(FastAPI())
connection.add_callback_threadsafe(channel.stop_consuming)
consumer.join()
connection.close()
