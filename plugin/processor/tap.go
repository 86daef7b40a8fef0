package firstfaultprocessor

import (
	"context"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/pdata/plog"
	"go.opentelemetry.io/collector/pdata/pmetric"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/processor"
)

// A tap is the processor in one pipeline.
type tap struct {
	settings processor.Settings
	config   *Config
	sidecars *sidecars
	sidecar  *sidecar // from start until shutdown
}

func (t *tap) start(ctx context.Context, host component.Host) (err error) {
	t.sidecar, err = t.sidecars.acquire(ctx, host, t.settings, t.config)
	return err
}

func (t *tap) shutdown(ctx context.Context) error {
	if t.sidecar == nil {
		return nil
	}
	t.sidecar = nil
	return t.sidecars.release(ctx, t.config)
}

func (t *tap) traces(_ context.Context, data ptrace.Traces) (ptrace.Traces, error) {
	// The copy comes first, so that the sidecar does not read its own verdict back.
	t.sidecar.traces.offer(data)
	t.sidecar.watcher.verdicts.Load().stamp(data, time.Now())
	return data, nil
}

func (t *tap) logs(_ context.Context, data plog.Logs) (plog.Logs, error) {
	t.sidecar.logs.offer(data)
	return data, nil
}

func (t *tap) metrics(_ context.Context, data pmetric.Metrics) (pmetric.Metrics, error) {
	t.sidecar.metrics.offer(data)
	return data, nil
}
