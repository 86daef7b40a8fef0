package firstfaultprocessor

import (
	"context"
	"sync"
	"time"

	"go.uber.org/zap"

	"firstfault/processor/internal/firstfaultv1"
)

const (
	reportInterval = time.Second
	reportTimeout  = 10 * time.Second
	warnInterval   = time.Minute
)

type loss struct {
	spans, logs, points uint64
}

func (l loss) plus(more loss) loss {
	return loss{l.spans + more.spans, l.logs + more.logs, l.points + more.points}
}

// losses tells the sidecar of the copies that it never got, so that it knows when its view has holes.
type losses struct {
	client firstfaultv1.IncidentsClient
	logger *zap.Logger

	mu         sync.Mutex
	unreported loss
	total      loss
	warned     time.Time
}

func (l *losses) add(lost loss, cause error) {
	l.mu.Lock()
	l.unreported = l.unreported.plus(lost)
	l.total = l.total.plus(lost)
	total, due := l.total, time.Since(l.warned) >= warnInterval
	if due {
		l.warned = time.Now()
	}
	l.mu.Unlock()
	if due {
		l.logger.Warn("Dropping copies meant for the firstfault sidecar; the pipeline's own data is not affected",
			zap.String("cause", cause.Error()), zap.Uint64("total_spans", total.spans),
			zap.Uint64("total_logs", total.logs), zap.Uint64("total_points", total.points))
	}
}

func (l *losses) run(ctx context.Context) {
	for pause(ctx, reportInterval) {
		l.report(ctx)
	}
}

// report keeps the counts for the next time if the sidecar does not confirm them.
func (l *losses) report(ctx context.Context) {
	l.mu.Lock()
	lost := l.unreported
	l.unreported = loss{}
	l.mu.Unlock()
	if lost == (loss{}) {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, reportTimeout)
	defer cancel()
	if _, err := l.client.ReportLoss(ctx, &firstfaultv1.Loss{Spans: lost.spans, Logs: lost.logs, Points: lost.points}); err != nil {
		l.mu.Lock()
		l.unreported = l.unreported.plus(lost)
		l.mu.Unlock()
	}
}
