package firstfaultprocessor

import (
	"context"
	"errors"
	"sync"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/config/configgrpc"
	"go.opentelemetry.io/collector/exporter"
	"go.opentelemetry.io/collector/pdata/plog"
	"go.opentelemetry.io/collector/pdata/pmetric"
	"go.opentelemetry.io/collector/processor"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"

	"firstfault/processor/internal/firstfaultv1"
)

// shutdownGrace is all that a hung sidecar can add to the Collector's shutdown.
const shutdownGrace = 2 * time.Second

// By default gRPC waits up to two minutes between attempts, and a sidecar that is back would be blind for that long.
var reconnect = grpc.ConnectParams{
	Backoff:           backoff.Config{BaseDelay: 250 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: 2 * time.Second},
	MinConnectTimeout: 10 * time.Second,
}

// A sidecar is one connection and everything that runs over it.
type sidecar struct {
	traces  *batcher
	logs    *queue[plog.Logs]
	metrics *queue[pmetric.Metrics]
	watcher *watcher
	losses  *losses

	conn    *grpc.ClientConn
	encoder encoder
	started []component.Component
	running sync.WaitGroup
	// Every call to the sidecar ends with calls.
	calls    context.Context
	endCalls context.CancelFunc
}

// openSidecar fails only on bad settings: it does not wait for the sidecar to answer.
func openSidecar(ctx context.Context, host component.Host, set processor.Settings, cfg *Config) (*sidecar, error) {
	conn, err := cfg.Client.ToClientConn(ctx, host.GetExtensions(), set.TelemetrySettings,
		configgrpc.WithGrpcDialOption(grpc.WithConnectParams(reconnect)))
	if err != nil {
		return nil, err
	}
	encoder, err := newEncoder()
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	client := firstfaultv1.NewIncidentsClient(conn)
	logger := set.Logger.With(zap.String("endpoint", cfg.Client.Endpoint))
	s := &sidecar{
		conn:    conn,
		encoder: encoder,
		traces:  &batcher{client: firstfaultv1.NewColumnsClient(conn)},
		watcher: &watcher{client: client, logger: logger},
		losses:  &losses{client: client, logger: logger},
	}
	s.calls, s.endCalls = context.WithCancel(context.Background())
	if err := s.startQueues(ctx, host, set, cfg); err != nil {
		return nil, errors.Join(err, s.close(ctx))
	}
	s.running.Go(func() { s.watcher.run(s.calls) })
	s.running.Go(func() { s.losses.run(s.calls) })
	if cfg.Copy {
		s.running.Go(func() { s.traces.askRegularly(s.calls) })
		s.running.Go(func() { s.traces.sendRegularly(s.calls) })
	}
	return s, nil
}

func (s *sidecar) startQueues(ctx context.Context, host component.Host, set processor.Settings, cfg *Config) (err error) {
	helper := exporter.Settings{ID: set.ID, TelemetrySettings: set.TelemetrySettings, BuildInfo: set.BuildInfo}
	// The helper logs every retry and every drop. Its metrics count them, and losses logs a summary.
	helper.Logger = zap.NewNop()
	if s.traces.queue, err = startQueue(ctx, host, helper, cfg, s, tracesSignal); err != nil {
		return err
	}
	if s.logs, err = startQueue(ctx, host, helper, cfg, s, logsSignal); err != nil {
		return err
	}
	s.metrics, err = startQueue(ctx, host, helper, cfg, s, metricsSignal)
	return err
}

// close sends what it can within the grace, and abandons the rest.
func (s *sidecar) close(ctx context.Context) error {
	grace, cancel := context.WithTimeout(ctx, shutdownGrace)
	defer cancel()
	context.AfterFunc(grace, s.endCalls)

	s.traces.send()
	var errs []error
	for _, queue := range s.started {
		errs = append(errs, queue.Shutdown(ctx))
	}
	s.endCalls()
	s.running.Wait()
	s.losses.report(grace)
	return errors.Join(append(errs, s.conn.Close(), s.encoder.conn.Close())...)
}
