package firstfaultprocessor

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/consumer/consumertest"
	"go.opentelemetry.io/collector/processor/processortest"
)

func load(settings map[string]any) (*Config, error) {
	cfg := NewFactory().CreateDefaultConfig().(*Config)
	if err := confmap.NewFromStringMap(settings).Unmarshal(cfg); err != nil {
		return nil, err
	}
	return cfg, confmap.Validate(cfg)
}

func TestSettingsLoad(t *testing.T) {
	cfg, err := load(map[string]any{
		"endpoint": "unix:///run/firstfault.sock", "tls::insecure": true, "compression": "gzip",
		"queue_mib": 8, "timeout": "5s",
	})
	require.NoError(t, err)
	require.NoError(t, componenttest.CheckConfigStruct(cfg))
	require.Equal(t, "unix:///run/firstfault.sock", cfg.Client.Endpoint)
	require.True(t, cfg.Client.TLS.Insecure)
	require.EqualValues(t, 8, cfg.QueueMiB)
	require.Equal(t, 5*time.Second, cfg.Timeout)
}

func TestBadSettingsAreRefused(t *testing.T) {
	for _, bad := range []struct {
		key     string
		value   any
		message string
	}{
		{"endpoint", "", "endpoint is required"},
		{"endpoint", "localhost", "missing port"},
		{"compression", "zstd", "compression must be gzip or none"},
		{"queue_mib", 0, "queue_mib must be"},
		{"queue_mib", 1 << 50, "queue_mib must be"},
		{"timeout", "0s", "timeout must be positive"},
		{"sending_queue::block_on_overflow", true, "sending_queue"},
	} {
		settings := map[string]any{"endpoint": "localhost:4317"}
		settings[bad.key] = bad.value
		_, err := load(settings)
		require.ErrorContains(t, err, bad.message)
	}
}

func TestAFailedStartCanBeShutDown(t *testing.T) {
	cfg := newFakeSidecar(t).config()
	cfg.Client.TLS.Insecure = false
	cfg.Client.TLS.CAFile = "missing.pem"
	factory := NewFactory()
	traces, err := factory.CreateTraces(t.Context(), processortest.NewNopSettings(factory.Type()), cfg, consumertest.NewNop())
	require.NoError(t, err)
	require.ErrorContains(t, traces.Start(t.Context(), componenttest.NewNopHost()), "missing.pem")
	require.NoError(t, traces.Shutdown(t.Context()))
}
