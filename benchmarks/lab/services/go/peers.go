package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"os"

	"go.opentelemetry.io/contrib/instrumentation/net/http/otelhttp"
)

var client = &http.Client{Transport: otelhttp.NewTransport(&http.Transport{DialContext: dialLoopback})}

// dialLoopback ignores the host, so that no name reaches a resolver.
func dialLoopback(ctx context.Context, network, address string) (net.Conn, error) {
	_, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	return new(net.Dialer).DialContext(ctx, network, "127.0.0.1:"+port)
}

// get asks any one instance of a service.
func get(ctx context.Context, service, path string) ([]byte, error) {
	text, err := os.ReadFile(os.Getenv("LAB_REGISTRY"))
	if err != nil {
		return nil, err
	}
	var registry map[string][]string
	if err := json.Unmarshal(text, &registry); err != nil {
		return nil, err
	}
	address := registry[service][rand.IntN(len(registry[service]))]
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address+path, nil)
	if err != nil {
		return nil, err
	}
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s answered %s", service, response.Status)
	}
	return io.ReadAll(response.Body)
}
