// The lab's Go services. OTEL_SERVICE_NAME chooses one: accounts, inventory or recommendations.
package main

import (
	"context"
	"errors"
	"log"
	"log/slog"
	"net/http"
	"os"
	"runtime/debug"
	"time"

	"go.opentelemetry.io/contrib/instrumentation/net/http/otelhttp"
)

func main() {
	name := os.Getenv("OTEL_SERVICE_NAME")
	flush, err := startTelemetry(name)
	if err != nil {
		log.Fatal(err)
	}
	defer flush()

	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(http.ResponseWriter, *http.Request) {})
	for pattern, handler := range routes[name] {
		mux.HandleFunc(pattern, serve(handler))
	}
	server := &http.Server{Addr: "127.0.0.1:" + os.Getenv("LAB_PORT"), Handler: otelhttp.NewHandler(mux, name)}
	go func() {
		if err := server.ListenAndServe(); !errors.Is(err, http.ErrServerClosed) {
			log.Fatal(err)
		}
	}()
	slog.Info("Server started")
	readSwitches()
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	_ = server.Shutdown(ctx)
}

// serve turns a panic into a 500, as the recovery middleware of most routers does.
func serve(handler http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		defer func() {
			if cause := recover(); cause != nil {
				slog.ErrorContext(r.Context(), "Recovered from panic", "error", cause, "stack", string(debug.Stack()))
				w.WriteHeader(http.StatusInternalServerError)
			}
		}()
		waitForTurn()
		handler(w, r)
	}
}
