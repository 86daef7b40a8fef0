// Package firstfaultprocessor copies a Collector's telemetry to the firstfault sidecar, and stamps the spans of the
// instances that the sidecar names in an open incident. It never delays, drops or fails the data that it passes on.
package firstfaultprocessor

import (
	"context"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/processor"
	"go.opentelemetry.io/collector/processor/processorhelper"
)

// NewFactory returns the factory of the processor type `firstfault`.
func NewFactory() processor.Factory {
	f := &factory{sidecars: &sidecars{open: map[*Config]*sharedSidecar{}}}
	return processor.NewFactory(component.MustNewType("firstfault"), defaultConfig,
		processor.WithTraces(f.traces, component.StabilityLevelAlpha),
		processor.WithLogs(f.logs, component.StabilityLevelAlpha),
		processor.WithMetrics(f.metrics, component.StabilityLevelAlpha),
	)
}

type factory struct {
	sidecars *sidecars
}

func (f *factory) traces(
	ctx context.Context, set processor.Settings, cfg component.Config, next consumer.Traces,
) (processor.Traces, error) {
	t, options := f.newTap(set, cfg, consumer.Capabilities{MutatesData: true})
	return processorhelper.NewTraces(ctx, set, cfg, next, t.traces, options...)
}

func (f *factory) logs(
	ctx context.Context, set processor.Settings, cfg component.Config, next consumer.Logs,
) (processor.Logs, error) {
	t, options := f.newTap(set, cfg, consumer.Capabilities{})
	return processorhelper.NewLogs(ctx, set, cfg, next, t.logs, options...)
}

func (f *factory) metrics(
	ctx context.Context, set processor.Settings, cfg component.Config, next consumer.Metrics,
) (processor.Metrics, error) {
	t, options := f.newTap(set, cfg, consumer.Capabilities{})
	return processorhelper.NewMetrics(ctx, set, cfg, next, t.metrics, options...)
}

func (f *factory) newTap(
	set processor.Settings, cfg component.Config, capabilities consumer.Capabilities,
) (*tap, []processorhelper.Option) {
	t := &tap{settings: set, config: cfg.(*Config), sidecars: f.sidecars}
	return t, []processorhelper.Option{
		processorhelper.WithCapabilities(capabilities),
		processorhelper.WithStart(t.start),
		processorhelper.WithShutdown(t.shutdown),
	}
}
