package firstfaultprocessor

import (
	"context"
	"sync"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/processor"
)

// sidecars gives all the pipelines that list one configured processor the same connection, queues and stream.
type sidecars struct {
	mu   sync.Mutex
	open map[*Config]*sharedSidecar
}

type sharedSidecar struct {
	*sidecar
	users int
}

func (s *sidecars) acquire(
	ctx context.Context, host component.Host, set processor.Settings, cfg *Config,
) (*sidecar, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	shared := s.open[cfg]
	if shared == nil {
		opened, err := openSidecar(ctx, host, set, cfg)
		if err != nil {
			return nil, err
		}
		shared = &sharedSidecar{sidecar: opened}
		s.open[cfg] = shared
	}
	shared.users++
	return shared.sidecar, nil
}

func (s *sidecars) release(ctx context.Context, cfg *Config) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	shared := s.open[cfg]
	if shared.users--; shared.users > 0 {
		return nil
	}
	delete(s.open, cfg)
	return shared.close(ctx)
}
