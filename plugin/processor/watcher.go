package firstfaultprocessor

import (
	"context"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"firstfault/processor/internal/firstfaultv1"
)

const (
	rewatchDelay = time.Second
	// A stream that is silent for this long past its time to live is replaced: a proxy can keep a dead one open.
	silenceAllowed = 10 * time.Second
)

// A watcher follows the sidecar's open incidents.
type watcher struct {
	client   firstfaultv1.IncidentsClient
	logger   *zap.Logger
	verdicts atomic.Pointer[verdicts] // nil until the sidecar first answers
}

func (w *watcher) run(ctx context.Context) {
	for first := true; ; first = false {
		answered, err := w.follow(ctx)
		if ctx.Err() == nil && (answered || first) {
			w.logger.Warn("Not hearing from the firstfault sidecar; will keep trying", zap.String("cause", err.Error()))
		}
		if !pause(ctx, rewatchDelay) {
			return
		}
	}
}

// follow reads one stream until it breaks. What it heard outlives the stream, until its time to live is over.
func (w *watcher) follow(ctx context.Context) (answered bool, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	silence := time.AfterFunc(silenceAllowed, cancel)
	defer silence.Stop()

	stream, err := w.client.Watch(ctx, &firstfaultv1.WatchRequest{})
	if err != nil {
		return false, err
	}
	for {
		open, err := stream.Recv()
		if err != nil {
			return answered, err
		}
		ttl := time.Duration(open.GetTtlSeconds()) * time.Second
		w.verdicts.Store(newVerdicts(open.GetIncidents(), time.Now().Add(ttl)))
		silence.Reset(ttl + silenceAllowed)
		if !answered {
			answered = true
			w.logger.Info("Following the firstfault sidecar's incidents")
		}
	}
}

// pause waits, and returns false if the context ended first.
func pause(ctx context.Context, duration time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(duration):
		return true
	}
}
