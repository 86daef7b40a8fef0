"""The catalog service: products from PostgreSQL, cached in Redis, with their stock from inventory."""

import asyncio
import json
import logging
import os
import random
import time

import psycopg2.pool
import redis
import requests
import server
import switches
from fastapi import Depends, FastAPI, HTTPException

import peers

TAIL_SHARE = 0.05
LONGEST_HANG = 75
CACHE_SECONDS = (240, 480)
THREADS = 40

log = logging.getLogger("catalog")
app = FastAPI()
pool = psycopg2.pool.ThreadedConnectionPool(3, THREADS, os.environ["LAB_DSN"])
cache = redis.Redis.from_url(os.environ["LAB_CACHE"], socket_timeout=1)
http = requests.Session()


def query(text, *values):
    connection = pool.getconn()
    try:
        with connection, connection.cursor() as cursor:
            cursor.execute(text, values)
            return cursor.fetchall()
    finally:
        pool.putconn(connection)


def load(product):
    rows = query("SELECT name, cents FROM product_details WHERE id = %s", product)
    if not rows:
        raise HTTPException(404)
    return {"name": rows[0][0], "cents": rows[0][1], "currency": "EUR"}


def load_cached(product):
    try:
        if text := cache.get(f"product:{product}"):
            return json.loads(text)
        details = load(product)
        cache.set(f"product:{product}", json.dumps(details), ex=random.randint(*CACHE_SECONDS))
    except redis.RedisError as error:
        log.warning("Reading product %d from the database: %s", product, error)
        return load(product)
    return details


async def wait_for_turn():
    if random.random() < TAIL_SHARE:
        await asyncio.sleep(switches.size("slow_tail"))
    if switches.strikes("hang"):
        began = time.monotonic()
        while switches.size("hang") and time.monotonic() - began < LONGEST_HANG:
            await asyncio.sleep(0.1)


@app.get("/products/{product}", dependencies=[Depends(wait_for_turn)])
def show(product: int):
    details = load_cached(product)
    if switches.strikes("exception"):
        del details["currency"]
    if switches.strikes("bad_release"):
        details["cents"] = str(details["cents"])
    price = f"{details['cents'] / 100:.2f} {details['currency']}"
    inventory = peers.url("inventory")
    if switches.strikes("misspelt_host"):
        inventory = inventory.replace("inventory", "inventroy")
    stock = http.get(f"{inventory}/stock/{product}", timeout=10)
    stock.raise_for_status()
    return {"name": details["name"], "price": price, **stock.json()}


@app.get("/search", dependencies=[Depends(wait_for_turn)])
def search():
    lazy_prices = int(switches.size("n_plus_one"))
    found = [row[0] for row in query("SELECT id FROM products ORDER BY name LIMIT %s", lazy_prices or 50)]
    if lazy_prices:
        prices = [query("SELECT id, cents FROM prices WHERE id = %s", product)[0] for product in found]
    else:
        prices = query("SELECT id, cents FROM prices WHERE id = ANY(%s)", found)
    log.info("Search found %d products", len(prices))
    return prices


server.run(app)
