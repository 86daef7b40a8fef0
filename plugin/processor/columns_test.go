package firstfaultprocessor

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/testdata"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"firstfault/processor/internal/firstfaultv1"
)

// A columnsService stands for an older sidecar until it is told what it wants.
type columnsService struct {
	firstfaultv1.UnimplementedColumnsServer
	wanted atomic.Pointer[firstfaultv1.Wanted]
	mu     sync.Mutex
	taken  []*firstfaultv1.SpanColumns
}

func (s *columnsService) Want(context.Context, *firstfaultv1.WantRequest) (*firstfaultv1.Wanted, error) {
	if wanted := s.wanted.Load(); wanted != nil {
		return wanted, nil
	}
	return nil, status.Error(codes.Unimplemented, "unknown service")
}

func (s *columnsService) Export(_ context.Context, taken *firstfaultv1.SpanColumns) (*firstfaultv1.ExportReply, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.taken = append(s.taken, taken)
	return &firstfaultv1.ExportReply{}, nil
}

func (s *columnsService) spans() (total int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, each := range s.taken {
		total += len(each.GetKind())
	}
	return total
}

// sendUntil sends one span at a time, and returns how many it took.
func sendUntil(t *testing.T, p *pipelines, what string, done func() bool) (sent int) {
	eventually(t, what, func() bool {
		sent++
		return p.traces.ConsumeTraces(t.Context(), testdata.GenerateTraces(1)) == nil && done()
	})
	return sent
}

func TestItSendsColumnsOnlyWhileTheSidecarAsksForThem(t *testing.T) {
	sidecar := newFakeSidecar(t).serve(t)
	p := startPipelines(t, sidecar.config())
	sent := sendUntil(t, p, "OTLP at first", func() bool { return sidecar.traces.SpanCount() > 0 })
	require.Zero(t, sidecar.columns.spans())

	sidecar.columns.wanted.Store(&firstfaultv1.Wanted{})
	sent += sendUntil(t, p, "columns after an upgrade", func() bool { return sidecar.columns.spans() > 0 })
	sidecar.columns.wanted.Store(nil)
	plain := sidecar.traces.SpanCount()
	sent += sendUntil(t, p, "OTLP after a downgrade", func() bool { return sidecar.traces.SpanCount() > plain })
	p.shutdown(t)

	require.Equal(t, sent, sidecar.traces.SpanCount()+sidecar.columns.spans())
	require.EqualValues(t, sent, p.measured(t, "otelcol_exporter_sent_spans"))
}

func TestOnlyWantedAttributesLeaveAndALargeBatchIsSplit(t *testing.T) {
	sidecar := newFakeSidecar(t)
	sidecar.columns.wanted.Store(&firstfaultv1.Wanted{SpanAttributes: `http\.route`})
	p := startPipelines(t, sidecar.serve(t).config())
	sendUntil(t, p, "columns", func() bool { return sidecar.columns.spans() > 0 })
	data := testdata.GenerateTraces(30_000)
	for _, span := range data.ResourceSpans().At(0).ScopeSpans().At(0).Spans().All() {
		span.Attributes().PutStr("http.route", "/cart")
		span.Attributes().PutStr("http.route.secret", "tulip")
	}
	require.NoError(t, p.traces.ConsumeTraces(t.Context(), data))
	p.shutdown(t)

	routes := 0
	for _, each := range sidecar.columns.taken {
		require.Less(t, proto.Size(each), 1<<20)
		require.NotContains(t, string(each.GetTexts()), "tulip")
		require.Contains(t, string(each.GetTexts()), "resource-attr")
		routes += len(each.GetKey()) / 4
	}
	require.Equal(t, 30_000, routes)
}
