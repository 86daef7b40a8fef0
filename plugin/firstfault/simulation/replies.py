"""How a span ends: with an HTTP status, or with a code of the simulator's own when nothing answers."""

OK = 200
UNAUTHORIZED, FORBIDDEN, NOT_FOUND, TOO_MANY = 401, 403, 404, 429
CANCELLED = 499
BROKEN, UNAVAILABLE = 500, 503
NO_CONNECTION, NO_SUCH_HOST, TIMED_OUT, LOCK_TIMEOUT = range(600, 604)

REFUSALS = (UNAUTHORIZED, FORBIDDEN, TOO_MANY)
CLIENT_FAILS_FROM, SERVER_FAILS_FROM = 400, 500
"""The lowest replies that set a span's status to error, as in the semantic conventions."""
