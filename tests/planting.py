"""A failing service whose telemetry has made-up secrets in every field that firstfault reads."""

import random
import sqlite3
import string
from contextlib import closing

import pyzstd

from telemetry import CLIENT, line, logs, metrics, pairs, point, span, traces

ONSET, END = 150, 260
ANYWHERE = [
    "{word}.{word}@example.org",
    "{word}%40example.org",
    "pass={word}",
    "https://app:{word}/{word}@db.example/x",
    "https://db.example/v1?key={word}",
    "Bearer {word}",
    "Authorization: Token {word}",
    "'{word} {word}'",
    "{card}",
    "{cloud}",
    "{jwt}",
]
"""Forms that are hidden in any field, even in a name."""
IN_SPANS = [
    "GET /find?q={word}",
    'SELECT * FROM t WHERE a = "{word}"',
    "AUTH {word}",
    "GET /reset/{key}",
    "SET {word} {word}",
]
IN_LINES = [
    "Cookie: theme=dark; sid={word}",
    "SELECT 1 WHERE a = '{word}' AND b IN (\"{word}\", '{word}')",
    'got {{"user": {{"nick": "{word}"}}}}',
    "Key (nick)=({word} {word}) already exists",
    "User(id=1, nick={word} {word}, age=3)",
    "unknown customer: {word}",
    "X-Api-Key: {word} was refused",
    "dial app:{word}@tcp(db)/shop",
    "from {ip}",
    "<pin>{word}</pin>",
    "run --secret {word} now",
    "{{Nick:{word} Town:{word}}}",
    "token {key} has expired",
    "using {cloud} to sign",
    "fetching https://hooks.example/services/{word}/{word}",
]
RESOURCE = """
    service.name service.namespace service.version service.instance.id host.name deployment.environment.name
    container.name process.executable.name k8s.cluster.name k8s.namespace.name k8s.node.name k8s.deployment.name
    k8s.container.name
""".split()  # noqa: SIM905
PEER = ["server.address", "server.port", "peer.service", "url.full", "db.system.name"]


class Planter:
    def __init__(self, seed, all_fields=True):
        self.rng, self.secrets, self._all_fields = random.Random(seed), set(), all_fields

    def _draw(self, alphabet, length):
        return "".join(self.rng.choices(alphabet, k=length))

    def __getitem__(self, kind):
        """A new secret. Words are made to look like words, so that only their place gives them away."""
        if kind == "word":
            secret = "".join(self._draw("lmnprst", 1) + self._draw("aeio", 1) for _ in range(5))
        elif kind == "card":
            digits = [4, *(self.rng.randrange(10) for _ in range(14))]
            total = sum(digits[1::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[::2])
            secret = "".join(map(str, [*digits, -total % 10]))
        elif kind == "ip":
            secret = f"203.0.113.{self.rng.randrange(100, 255)}"
        elif kind == "jwt":
            secret = ".".join("eyJ" + self._draw(string.ascii_letters, 12) for _ in range(3))
        elif kind == "cloud":
            secret = "/".join(self._draw(string.ascii_letters, length) for length in (13, 7, 18))
        else:
            secret = self._draw(string.ascii_letters, 24)
        self.secrets.update(secret.replace("eyJ", "").split("/" if kind == "cloud" else "." if kind == "jwt" else " "))
        return secret

    def plant(self, form=None):
        return (form or self.rng.choice(ANYWHERE)).format_map(self)

    def leaked(self, text):
        return sorted(secret for secret in self.secrets if secret in text)

    def _newer(self, named):
        """Adds to the `named` spans, and returns span events. Release 0.1.0 read neither."""
        plant, forms = self.plant, lambda count: self.rng.sample(ANYWHERE, count)
        named += [("GET", {key: plant(form)}) for key in ("app.tenant", "app.region") for form in ANYWHERE]
        named += [
            ("GET", {key: plant("{word}")}) for key in ("enduser.id", "user.name", "http.request.header.x-tenant")
        ]
        named += [("GET", {"error.type": plant(form)}) for form in forms(3)]
        told = [{"feature_flag.key": "mode", "feature_flag.result.variant": plant(form)} for form in forms(4)]
        told += [{"feature_flag.key": plant(form), "feature_flag.result.variant": "on"} for form in forms(2)]
        told += [{"exception.type": "Error", "exception.message": plant(form)} for form in (*ANYWHERE, *IN_LINES)]
        return [[{"attributes": pairs(each)}] for each in told]

    def requests(self):
        """Each is a second, and what is sent then. cart fails from ONSET on, and its metrics rise."""
        plant, forms = self.plant, lambda count, more=(): self.rng.sample([*ANYWHERE, *more], count)
        others = [{key: plant() for key in RESOURCE}, {key: plant() for key in (*RESOURCE, "k8s.pod.name")}]
        others += [{"container.name": plant()}, {"process.executable.name": plant()}, {"host.name": plant()}]
        cart = {
            "service.name": "cart",
            "service.instance.id": plant(),
            "host.name": plant(),
            "service.version": plant(),
        }
        named = [(f"GET {plant(form)}", {}) for form in ANYWHERE] + [(plant(form), {}) for form in IN_SPANS]
        named += [("GET", {"http.route": f"/u/{plant(form)}"}) for form in (ANYWHERE[0], "{card}", "x?t={word}")]
        events = self._newer(named) if self._all_fields else [[]]
        calls = [("call", {key: plant(form)}) for key in PEER for form in forms(3)]
        calls.append((plant("GET {word}"), {"db.system": "redis"}))
        calls.append(("call", {"url.full": plant(ANYWHERE[3])}))
        verbs = [
            "".join(self.rng.choices(["ta", "ro", "mi", "su", "le"], k=4)) for _ in range(3 * len(ANYWHERE + IN_LINES))
        ]
        bodies = [f"{verbs.pop()} {verbs.pop()} {plant(form)}" for form in (*ANYWHERE, *IN_LINES)]
        bodies += [{"msg": plant(), "error": plant()}, {plant(): "x"}, plant().encode()]
        labels = [{"who": plant(form)} for form in ("{word}", "{ip}", "{card}")] + [{plant(): "1"}]
        labels += [{key: plant(form)} for key in ("state", "http.route", "server.address") for form in forms(2)]
        labels.append({"server.address": plant("{ip}")})
        scraped, metric, unit = {"pod": plant(), "namespace": plant()}, plant(), plant()
        for second in range(5, END, 10):
            broken, spans = second > ONSET, []
            for number, (name, attributes) in enumerate(named * 3):
                more = {"name": name, "attributes": attributes, "trace": 1000 * second + number}
                more["events"] = events[number % len(events)]
                spans.append(span(1, second - 1, second - 0.99, error=broken, **more))
            for number, (name, attributes) in enumerate(calls):
                spans.append(
                    span(2, second - 1, second - 0.995, 1, name, CLIENT, False, attributes, 1000 * second + number)
                )
            written = [line(body, second - 1, severity_number=17) for body in bodies * 3 if broken]
            level = [point(second, attributes=each, as_int=10**9 if broken else 10**8) for each in labels]
            yield second, [
                traces(cart, *spans),
                logs(cart, line("loaded cart", second - 1), *written),
                metrics(cart, "process.memory.usage", "gauge", level, "By"),
                metrics(cart, metric, "gauge", level[:1], unit),
                metrics({}, "container_threads", "gauge", [point(second, attributes=scraped, as_int=1)]),
                *(traces(who, span(n, second - 1, second, trace=second)) for n, who in enumerate(others, 1)),
                *(metrics(who, "load", "gauge", [point(second, as_int=1)]) for who in others),
            ]  # fmt: skip


def stored(folder):
    """All that a state folder holds, as text: its files' bytes, and the rows of its store unpacked."""
    parts = [path.read_bytes() for path in folder.iterdir() if path.is_file()]
    with closing(sqlite3.connect(folder / "firstfault.sqlite")) as db:
        for (table,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
            cells = [cell for row in db.execute(f"SELECT * FROM {table}") for cell in row]
            parts += [pyzstd.decompress(cell) for cell in cells if isinstance(cell, bytes)]
    return b"\n".join(parts).decode(errors="replace")
