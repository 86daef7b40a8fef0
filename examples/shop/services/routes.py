"""The six services, one function each."""

import hashlib
import logging
import random
import time
import uuid
from collections.abc import Callable

from flask import Flask
from flask.typing import ResponseReturnValue as Reply

from .runtime import Runtime

CARRIER_TIMEOUT_SHARE = 0.01


def frontend(app: Flask, shop: Runtime, log: logging.Logger) -> None:
    @app.get("/products/<int:product>")
    def show_product(**_: object) -> Reply:
        product = shop.given()["product"]
        if shop.bugs.returns_early():
            return {"id": product}
        found = shop.call("catalog", "GET", f"/products/{product}")
        log.info("Showing product %d", product)
        return found

    @app.post("/cart")
    def add_to_cart() -> Reply:
        given = shop.given()
        user, product = given["user"], given["product"]
        if shop.bugs.returns_early():
            return {"user": user}
        shop.call("catalog", "GET", f"/products/{product}")
        shop.call("cart", "POST", f"/carts/{user}/items", {"product": product, "quantity": given["quantity"]})
        log.info("User %s added product %d to the cart", user, product)
        return {"user": user}

    @app.post("/checkout")
    def check_out() -> Reply:
        given = shop.given()
        user = given["user"]
        log.info("User %s is checking out", user)
        if shop.bugs.returns_early():
            return {"order": None}
        order = shop.call("checkout", "POST", "/orders", given)
        log.info("Confirmation shown for order %s", order["order"])
        return order


def catalog(app: Flask, shop: Runtime, log: logging.Logger) -> None:
    @app.get("/products/<int:product>")
    def get_product(**_: object) -> Reply:
        product = shop.given()["product"]
        if shop.bugs.returns_early():
            return {"id": product, "name": "", "cents": 0}
        rows = shop.query("SELECT name, cents FROM products WHERE id = %s", product)
        if not rows:
            log.warning("Product %d not found", product)
            return {"error": "no such product"}, 404
        log.info("Loaded product %d", product)
        return {"id": product, "name": rows[0][0], "cents": rows[0][1]}

    @app.post("/prices")
    def price_items() -> Reply:
        items = shop.given()["items"]
        if shop.bugs.returns_early():
            return {"cents": 0}
        ids = [item["product"] for item in items]
        prices = dict(shop.query("SELECT id, cents FROM products WHERE id = ANY(%s)", ids))
        log.info("Priced %d items", len(items))
        return {"cents": sum(prices.get(item["product"], 0) * item["quantity"] for item in items)}


def cart(app: Flask, shop: Runtime, log: logging.Logger) -> None:
    @app.post("/carts/<user>/items")
    def add_item(**_: object) -> Reply:
        given = shop.given()
        user, product, quantity = given["user"], given["product"], given["quantity"]
        if shop.bugs.returns_early():
            return {"user": user}
        shop.query("INSERT INTO cart_items (shopper, product, quantity) VALUES (%s, %s, %s)", user, product, quantity)
        log.info("Stored %d of product %d for user %s", quantity, product, user)
        return {"user": user}

    @app.get("/carts/<user>")
    def get_cart(**_: object) -> Reply:
        user = shop.given()["user"]
        if shop.bugs.returns_early():
            return {"items": []}
        rows = shop.query("SELECT product, quantity FROM cart_items WHERE shopper = %s", user)
        log.info("Cart of user %s holds %d items", user, len(rows))
        return {"items": [{"product": product, "quantity": quantity} for product, quantity in rows]}

    @app.delete("/carts/<user>")
    def empty_cart(**_: object) -> Reply:
        user = shop.given()["user"]
        if shop.bugs.returns_early():
            return {"user": user}
        shop.query("DELETE FROM cart_items WHERE shopper = %s", user)
        log.info("Emptied the cart of user %s", user)
        return {"user": user}


def checkout(app: Flask, shop: Runtime, log: logging.Logger) -> None:
    @app.post("/orders")
    def place_order() -> Reply:
        given = shop.given()
        user, order = given["user"], str(uuid.uuid4())
        items = shop.call("cart", "GET", f"/carts/{user}")["items"]
        if not items:
            log.warning("User %s has an empty cart", user)
            return {"error": "the cart is empty"}, 400
        cents = shop.call("catalog", "POST", "/prices", {"items": items})["cents"]
        if shop.bugs.returns_early():
            return {"order": order, "cents": cents}
        cents += shop.call("shipping", "POST", "/quotes", {"items": items, "postcode": given["postcode"]})["cents"]
        shop.call("payment", "POST", "/charges", {"order": order, "card": given["card"], "cents": cents})
        shop.query("INSERT INTO orders (id, shopper, cents) VALUES (%s, %s, %s)", order, user, cents)
        shop.call("cart", "DELETE", f"/carts/{user}")
        log.info("Placed order %s for %d cents", order, cents)
        return {"order": order, "cents": cents}


def payment(app: Flask, shop: Runtime, log: logging.Logger) -> None:
    @app.post("/charges")
    def charge() -> Reply:
        given = shop.given()
        order, card, cents = given["order"], given["card"], given["cents"]
        log.info("Charging %d cents for order %s", cents, order)
        if shop.bugs.returns_early():
            return {"order": order}
        token = hashlib.pbkdf2_hmac("sha256", card.encode(), b"shop", 2000).hex()
        _wait_for_third_party(median=0.02)
        if card.endswith("00"):
            log.warning("Card declined for order %s", order)
            return {"error": "the card was declined"}, 402
        shop.query("INSERT INTO charges (order_id, token, cents) VALUES (%s, %s, %s)", order, token, cents)
        log.info("Charge accepted for order %s", order)
        return {"order": order}


def shipping(app: Flask, shop: Runtime, log: logging.Logger) -> None:
    @app.post("/quotes")
    def quote() -> Reply:
        given = shop.given()
        postcode, count = given["postcode"], sum(item["quantity"] for item in given["items"])
        if shop.bugs.returns_early():
            return {"cents": 0}
        if random.random() < CARRIER_TIMEOUT_SHARE:
            time.sleep(0.1)
            log.error("Carrier timed out for postcode %d, using the flat rate", postcode)
            return {"cents": 799}
        _wait_for_third_party(median=0.008)
        cents = 399 + 50 * count + postcode % 200
        log.info("Quoted %d cents to postcode %d", cents, postcode)
        return {"cents": cents}


def _wait_for_third_party(median: float) -> None:
    """Stands in for the bank and the carrier, which are outside the shop."""
    time.sleep(median * random.lognormvariate(0, 0.4))


SERVICES: dict[str, Callable[[Flask, Runtime, logging.Logger], None]] = {
    routes.__name__: routes for routes in (frontend, catalog, cart, checkout, payment, shipping)
}
