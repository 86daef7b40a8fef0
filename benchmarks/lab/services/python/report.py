"""The cron job: it adds up the orders, works hard for a few seconds, and exits."""

import hashlib
import logging
import os
import time

import psycopg2

PAGES = 20

log = logging.getLogger("report")
log.setLevel(logging.INFO)
log.info("Sales report started")
pages = []
with psycopg2.connect(os.environ["LAB_DSN"]) as connection, connection.cursor() as cursor:
    for page in range(PAGES):
        cursor.execute("SELECT shopper, sum(cents) FROM orders WHERE mod(shopper, %s) = %s GROUP BY 1", (PAGES, page))
        pages.append(repr(cursor.fetchall()).encode().ljust(5_000_000))
        hashlib.pbkdf2_hmac("sha256", pages[-1], b"report", 200_000)
        time.sleep(0.5)
log.info("Sales report finished with %d pages", len(pages))
