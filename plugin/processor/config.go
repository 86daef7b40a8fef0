package firstfaultprocessor

import (
	"errors"
	"fmt"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/config/configcompression"
	"go.opentelemetry.io/collector/config/configgrpc"
)

const maxQueueMiB = 1 << 20

// Config holds the processor's settings. The exporter helper's own queue settings are left out on purpose: several of
// them would make the user's pipeline wait for the sidecar.
type Config struct {
	Client configgrpc.ClientConfig `mapstructure:",squash"`
	// Copy is false where workers get the data by another way, and the processor only stamps spans.
	Copy bool `mapstructure:"copy"`
	// QueueMiB bounds the copies of each signal that are waiting or in flight.
	QueueMiB int64 `mapstructure:"queue_mib"`
	// Timeout is how long a copy may take to reach the sidecar, waiting and retries included.
	Timeout time.Duration `mapstructure:"timeout"`
}

func defaultConfig() component.Config {
	client := configgrpc.NewDefaultClientConfig()
	// One scorer sees the whole graph, so a name with several addresses must not split the data between them.
	client.BalancerName = "pick_first"
	client.WriteBufferSize = 512 << 10
	return &Config{Client: client, Copy: true, QueueMiB: 32, Timeout: 30 * time.Second}
}

// Validate refuses settings with which no copy could arrive.
func (c *Config) Validate() error {
	var errs []error
	if c.Client.Endpoint == "" {
		errs = append(errs, errors.New("endpoint is required: the sidecar's gRPC address, as host:port or unix:///path"))
	}
	if used := c.Client.Compression; used.IsCompressed() && used != configcompression.TypeGzip {
		errs = append(errs, fmt.Errorf("compression must be gzip or none, not %q: the sidecar reads no other", used))
	}
	if c.QueueMiB < 1 || c.QueueMiB > maxQueueMiB {
		errs = append(errs, fmt.Errorf("queue_mib must be from 1 to %d, not %d", maxQueueMiB, c.QueueMiB))
	}
	if c.Timeout <= 0 {
		errs = append(errs, fmt.Errorf("timeout must be positive, not %s", c.Timeout))
	}
	return errors.Join(errs...)
}
