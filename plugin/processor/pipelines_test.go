package firstfaultprocessor

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/consumer/consumertest"
	"go.opentelemetry.io/collector/processor"
	"go.opentelemetry.io/collector/processor/processortest"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
)

// pipelines is one configured processor, started in a pipeline of each signal, with a backend behind each.
type pipelines struct {
	traces  processor.Traces
	logs    processor.Logs
	metrics processor.Metrics
	backend struct {
		traces  consumertest.TracesSink
		logs    consumertest.LogsSink
		metrics consumertest.MetricsSink
	}
	telemetry *componenttest.Telemetry
}

func startPipelines(t *testing.T, cfg *Config) *pipelines {
	p := &pipelines{telemetry: componenttest.NewTelemetry()}
	factory := NewFactory()
	set := processortest.NewNopSettings(factory.Type())
	set.TelemetrySettings = p.telemetry.NewTelemetrySettings()

	var err error
	p.traces, err = factory.CreateTraces(t.Context(), set, cfg, &p.backend.traces)
	require.NoError(t, err)
	p.logs, err = factory.CreateLogs(t.Context(), set, cfg, &p.backend.logs)
	require.NoError(t, err)
	p.metrics, err = factory.CreateMetrics(t.Context(), set, cfg, &p.backend.metrics)
	require.NoError(t, err)
	for _, each := range p.all() {
		require.NoError(t, each.Start(t.Context(), componenttest.NewNopHost()))
	}
	t.Cleanup(func() {
		p.shutdown(t)
		require.NoError(t, p.telemetry.Shutdown(context.Background()))
	})
	return p
}

func (p *pipelines) all() []component.Component {
	return []component.Component{p.traces, p.logs, p.metrics}
}

func (p *pipelines) shutdown(t *testing.T) {
	for _, each := range p.all() {
		require.NoError(t, each.Shutdown(context.Background()))
	}
}

// measured sums one of the Collector's own metrics over its labels.
func (p *pipelines) measured(t *testing.T, name string) (total int64) {
	metric, err := p.telemetry.GetMetric(name)
	require.NoError(t, err)
	var points []metricdata.DataPoint[int64]
	switch data := metric.Data.(type) {
	case metricdata.Sum[int64]:
		points = data.DataPoints
	case metricdata.Gauge[int64]:
		points = data.DataPoints
	}
	for _, point := range points {
		total += point.Value
	}
	return total
}

func eventually(t *testing.T, what string, condition func() bool) {
	t.Helper()
	require.Eventually(t, condition, 30*time.Second, 5*time.Millisecond, what)
}
