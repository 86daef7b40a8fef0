package firstfaultprocessor

import (
	"context"
	"sync"
	"time"

	"go.opentelemetry.io/collector/pdata/ptrace"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"firstfault/processor/internal/firstfaultv1"
)

const (
	// A call costs the sidecar as much as hundreds of spans do, so columns gather for this long, or up to this size.
	gatherFor = 250 * time.Millisecond
	// It is within the smallest request limit that a sidecar can have, and the smallest queue.
	gatherBytes = 768 << 10
	askInterval = 5 * time.Second
)

// A batcher gathers spans as columns, for as long as the sidecar asks for that.
type batcher struct {
	client firstfaultv1.ColumnsClient
	queue  *queue[ptrace.Traces]

	mu     sync.Mutex
	wanted *firstfaultv1.Wanted
	// It is nil while the sidecar is not known to take columns.
	columns *columns
}

// offer never waits for the sidecar, and keeps no reference to the data.
func (b *batcher) offer(data ptrace.Traces) {
	if !b.gather(data) {
		b.queue.offer(data)
	}
}

func (b *batcher) gather(data ptrace.Traces) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	c := b.columns
	if c == nil {
		return false
	}
	for _, group := range data.ResourceSpans().All() {
		resource := c.resource(group.Resource())
		for _, scope := range group.ScopeSpans().All() {
			for _, span := range scope.Spans().All() {
				if c.size() >= gatherBytes && c.spans() > 0 {
					b.flush()
					resource = c.resource(group.Resource())
				}
				c.add(span, resource)
			}
		}
	}
	return true
}

// flush needs the lock.
func (b *batcher) flush() {
	if b.columns == nil {
		return
	}
	spans := b.columns.spans()
	if body, err := b.columns.take(); err == nil && spans > 0 {
		b.queue.put(&request{
			method: firstfaultv1.Columns_Export_FullMethodName, body: mem.BufferSlice{mem.SliceBuffer(body)}, records: spans,
		}, ptrace.NewTraces())
	}
}

func (b *batcher) send() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.flush()
}

func (b *batcher) sendRegularly(ctx context.Context) {
	for pause(ctx, gatherFor) {
		b.send()
	}
}

// askRegularly follows the sidecar through upgrades, and back to OTLP if an older one takes its place.
func (b *batcher) askRegularly(ctx context.Context) {
	for {
		call, cancel := context.WithTimeout(ctx, askInterval)
		wanted, err := b.client.Want(call, &firstfaultv1.WantRequest{})
		cancel()
		next := askInterval
		switch status.Code(err) {
		case codes.OK, codes.Unimplemented:
			b.follow(wanted)
		case codes.Unavailable: // Whichever sidecar comes back is asked at once.
			next = gatherFor
		}
		if !pause(ctx, next) {
			return
		}
	}
}

func (b *batcher) follow(wanted *firstfaultv1.Wanted) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if proto.Equal(wanted, b.wanted) {
		return
	}
	b.flush()
	b.wanted, b.columns = wanted, nil
	if columns, err := newColumns(wanted); wanted != nil && err == nil {
		b.columns = columns
	}
}
