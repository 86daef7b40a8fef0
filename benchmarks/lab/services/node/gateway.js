// The gateway, where every visitor's request enters.
const { pbkdf2Sync } = require("node:crypto");
const readline = require("node:readline");
const express = require("express");
const CircuitBreaker = require("opossum");
const log = require("pino")();
const { call } = require("./peers");

const CHECKOUT_ATTEMPTS = 3;
const switches = new Map();

const suggestions = new CircuitBreaker(() => call("recommendations", "GET", "/suggestions"), {
  timeout: 5000,
  volumeThreshold: 4,
  resetTimeout: 10000,
});
suggestions.on("open", () => log.warn("Circuit to recommendations opened"));
suggestions.on("close", () => log.info("Circuit to recommendations closed"));

async function authenticate(request, response, next) {
  const session = await call("accounts", "GET", "/session", { authorization: request.get("authorization") ?? "" });
  response.locals.user = session.user;
  next();
}

function rank(results) {
  const until = performance.now() + 1000 * (switches.get("blocked_loop") ?? 0);
  while (performance.now() < until) pbkdf2Sync("results", "rank", 1000, 32, "sha256");
  return results;
}

const app = express();
app.get("/healthz", (request, response) => response.send("ok"));
app.get("/products/:id", async (request, response) => {
  response.json(await call("catalog", "GET", `/products/${Number(request.params.id)}`));
});
app.get("/search", async (request, response) => response.json(rank(await call("catalog", "GET", "/search"))));
app.get("/recommendations", async (request, response) => response.json(await suggestions.fire()));
app.get("/account", authenticate, async (request, response) => {
  response.json(await call("accounts", "GET", `/profiles/${response.locals.user}`));
});
app.get("/orders", authenticate, async (request, response) => {
  response.json(await call("orders", "GET", `/shoppers/${response.locals.user}/orders`));
});
app.post("/checkout", authenticate, express.json(), async (request, response) => {
  const query = new URLSearchParams({ order: request.body.order, shopper: response.locals.user });
  for (let attempt = 1; ; attempt++) {
    try {
      await call("orders", "POST", `/orders?${query}`);
      break;
    } catch (error) {
      if (error.status !== 503 || attempt === CHECKOUT_ATTEMPTS) throw error;
    }
  }
  log.info({ order: request.body.order }, "Checkout complete");
  response.status(201).json({});
});
// Express knows an error handler by its four parameters.
app.use((error, request, response, next) => {
  if (error.status === 401 || error.status === 404) return response.sendStatus(error.status);
  log.error({ err: error }, "Request failed");
  response.sendStatus(error.code === "EOPENBREAKER" ? 503 : 502);
});

const server = app.listen(Number(process.env.LAB_PORT), "127.0.0.1", () => log.info("Server started"));
// Longer than callers keep an idle connection, so that none is closed under a request.
server.keepAliveTimeout = 120000;

// Faults are switched by lines of "NAME SIZE" on standard input, which no instrumentation sees.
readline
  .createInterface({ input: process.stdin })
  .on("line", (line) => switches.set(line.split(" ")[0], Number(line.split(" ")[1])))
  .on("close", () => {
    server.close();
    process.emit("SIGTERM"); // The SDK flushes on this signal.
    setTimeout(process.exit, 3000);
  });
