package firstfaultprocessor

import (
	"context"
	"crypto/tls"
	"encoding/pem"
	"net/http/httptest"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/config/configcompression"
	"go.opentelemetry.io/collector/config/configopaque"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/pdata/testdata"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/status"
	grpctap "google.golang.org/grpc/tap"
	"google.golang.org/protobuf/types/known/durationpb"
)

func hang(ctx context.Context) error {
	<-ctx.Done()
	return ctx.Err()
}

func wire[Data, Helper any](t *testing.T, sig signal[Data, Helper], batches ...Data) (bodies [][]byte) {
	for _, batch := range batches {
		body, err := sig.marshal(batch)
		require.NoError(t, err)
		bodies = append(bodies, body)
	}
	return bodies
}

func TestBackendAndSidecarGetTheSameData(t *testing.T) {
	for _, compression := range []configcompression.Type{"none", "gzip"} {
		t.Run(string(compression), func(t *testing.T) {
			sidecar := newFakeSidecar(t).serve(t)
			cfg := sidecar.config()
			cfg.Client.Compression = compression
			p := startPipelines(t, cfg)

			require.NoError(t, p.traces.ConsumeTraces(t.Context(), testdata.GenerateTraces(3)))
			require.NoError(t, p.logs.ConsumeLogs(t.Context(), testdata.GenerateLogs(4)))
			require.NoError(t, p.metrics.ConsumeMetrics(t.Context(), testdata.GenerateMetrics(5)))
			p.shutdown(t)

			traces := wire(t, tracesSignal, testdata.GenerateTraces(3))
			require.Equal(t, traces, wire(t, tracesSignal, p.backend.traces.AllTraces()...))
			require.Equal(t, traces, wire(t, tracesSignal, sidecar.traces.AllTraces()...))
			logs := wire(t, logsSignal, testdata.GenerateLogs(4))
			require.Equal(t, logs, wire(t, logsSignal, p.backend.logs.AllLogs()...))
			require.Equal(t, logs, wire(t, logsSignal, sidecar.logs.AllLogs()...))
			metrics := wire(t, metricsSignal, testdata.GenerateMetrics(5))
			require.Equal(t, metrics, wire(t, metricsSignal, p.backend.metrics.AllMetrics()...))
			require.Equal(t, metrics, wire(t, metricsSignal, sidecar.metrics.AllMetrics()...))
			require.Zero(t, sidecar.lost())
		})
	}
}

func TestTheCopyOutlivesItsBatchAndASidecarThatStartsLate(t *testing.T) {
	t.Parallel()
	sidecar := newFakeSidecar(t)
	p := startPipelines(t, sidecar.config())
	batch := testdata.GenerateTraces(3)
	ctx, cancel := context.WithCancel(t.Context())
	require.NoError(t, p.traces.ConsumeTraces(ctx, batch))
	cancel()
	batch.ResourceSpans().RemoveIf(func(ptrace.ResourceSpans) bool { return true })

	sidecar.serve(t)
	eventually(t, "the copy arrives", func() bool { return sidecar.traces.SpanCount() == 3 })
}

func TestPipelinesShareOneStreamUntilTheLastStops(t *testing.T) {
	t.Parallel()
	sidecar := newFakeSidecar(t).serve(t)
	p := startPipelines(t, sidecar.config())
	eventually(t, "a stream opens", func() bool { return sidecar.watching.Load() > 0 })
	require.NoError(t, p.traces.Shutdown(t.Context()))
	require.NoError(t, p.metrics.Shutdown(t.Context()))

	require.NoError(t, p.logs.ConsumeLogs(t.Context(), testdata.GenerateLogs(2)))
	eventually(t, "logs still arrive", func() bool { return sidecar.logs.LogRecordCount() == 2 })
	require.EqualValues(t, 1, sidecar.watching.Load())

	require.NoError(t, p.logs.Shutdown(t.Context()))
	eventually(t, "the stream closes", func() bool { return sidecar.watching.Load() == 0 })
}

func TestAFullQueueDropsOnlyTheCopyAndAccountsForEverySpan(t *testing.T) {
	t.Parallel()
	const clients, batches, spans = 4, 50, 100
	release := make(chan struct{})
	sidecar := newFakeSidecar(t)
	sidecar.beforeTraces = func(ctx context.Context) error {
		select {
		case <-release:
		case <-ctx.Done():
		}
		return ctx.Err()
	}
	cfg := sidecar.serve(t).config()
	cfg.QueueMiB = 1
	p := startPipelines(t, cfg)

	var sending sync.WaitGroup
	for range clients {
		sending.Go(func() {
			for range batches {
				assert.NoError(t, p.traces.ConsumeTraces(t.Context(), testdata.GenerateTraces(spans)))
			}
		})
	}
	sending.Wait()
	require.Equal(t, clients*batches*spans, p.backend.traces.SpanCount())
	require.LessOrEqual(t, p.measured(t, "otelcol_exporter_queue_size"), int64(1<<20))
	dropped := p.measured(t, "otelcol_exporter_enqueue_failed_spans")
	require.Positive(t, dropped)

	close(release)
	eventually(t, "the rest arrives and the loss is reported", func() bool {
		return sidecar.traces.SpanCount() == clients*batches*spans-int(dropped) && sidecar.lost() == loss{spans: uint64(dropped)}
	})
}

func TestOldCopiesAreDroppedAndReportedOnceTheSidecarListens(t *testing.T) {
	t.Parallel()
	var reports atomic.Int32
	sidecar := newFakeSidecar(t)
	sidecar.beforeLoss = func(context.Context) error {
		if reports.Add(1) == 1 {
			return status.Error(codes.Unavailable, "not yet")
		}
		return nil
	}
	cfg := sidecar.config()
	cfg.Timeout = 50 * time.Millisecond
	p := startPipelines(t, cfg)
	metrics := testdata.GenerateMetrics(5)
	want := loss{spans: 3, logs: 4, points: uint64(metrics.DataPointCount())}
	require.NoError(t, p.traces.ConsumeTraces(t.Context(), testdata.GenerateTraces(3)))
	require.NoError(t, p.logs.ConsumeLogs(t.Context(), testdata.GenerateLogs(4)))
	require.NoError(t, p.metrics.ConsumeMetrics(t.Context(), metrics))
	eventually(t, "the queues empty", func() bool { return p.measured(t, "otelcol_exporter_queue_size") == 0 })
	require.EqualValues(t, 3, p.measured(t, "otelcol_exporter_send_failed_spans"))

	sidecar.serve(t)
	eventually(t, "the loss is reported", func() bool { return sidecar.lost() == want })
	p.shutdown(t)
	require.Equal(t, want, sidecar.lost())
	require.Zero(t, sidecar.traces.SpanCount())
}

func TestAnswersDecideWhetherACopyIsRetried(t *testing.T) {
	t.Parallel()
	// Enough for a pooled buffer, which must survive the first attempt.
	const spans = 100
	throttle := func(code codes.Code, delay time.Duration) error {
		answer, err := status.New(code, "busy").WithDetails(&errdetails.RetryInfo{RetryDelay: durationpb.New(delay)})
		require.NoError(t, err)
		return answer.Err()
	}
	for name, c := range map[string]struct {
		answer  error
		retried bool
		after   time.Duration
	}{
		"throttled":               {throttle(codes.Unavailable, time.Second), true, time.Second},
		"exhausted for now":       {throttle(codes.ResourceExhausted, time.Millisecond), true, 0},
		"throttled past the time": {throttle(codes.Unavailable, time.Hour), false, 0},
		"too large":               {status.Error(codes.ResourceExhausted, "too large"), false, 0},
		"unreadable":              {status.Error(codes.InvalidArgument, "unreadable"), false, 0},
	} {
		t.Run(name, func(t *testing.T) {
			var attempts atomic.Int32
			sidecar := newFakeSidecar(t)
			sidecar.beforeTraces = func(context.Context) error {
				if attempts.Add(1) == 1 {
					return c.answer
				}
				return nil
			}
			p := startPipelines(t, sidecar.serve(t).config())
			sent := time.Now()
			require.NoError(t, p.traces.ConsumeTraces(t.Context(), testdata.GenerateTraces(spans)))
			eventually(t, "the queue empties", func() bool { return p.measured(t, "otelcol_exporter_queue_size") == 0 })
			require.GreaterOrEqual(t, time.Since(sent), c.after)
			p.shutdown(t)
			if c.retried {
				want := wire(t, tracesSignal, testdata.GenerateTraces(spans))
				require.Equal(t, want, wire(t, tracesSignal, sidecar.traces.AllTraces()...))
				require.Zero(t, sidecar.lost())
			} else {
				require.EqualValues(t, 1, attempts.Load())
				require.Equal(t, loss{spans: spans}, sidecar.lost())
			}
		})
	}
}

func TestAHungSidecarDoesNotHoldUpShutdown(t *testing.T) {
	t.Parallel()
	sidecar := newFakeSidecar(t)
	sidecar.beforeTraces, sidecar.beforeLoss = hang, hang
	p := startPipelines(t, sidecar.serve(t).config())
	for range 10 * senders {
		require.NoError(t, p.traces.ConsumeTraces(t.Context(), testdata.GenerateTraces(1)))
	}
	began := time.Now()
	p.shutdown(t)
	require.Less(t, time.Since(began), 3*shutdownGrace)
}

func TestTLSAndATokenReachEveryCall(t *testing.T) {
	t.Parallel()
	// Only its certificate for 127.0.0.1 is wanted.
	https := httptest.NewTLSServer(nil)
	https.Close()
	authorize := func(ctx context.Context, info *grpctap.Info) (context.Context, error) {
		if !slices.Equal(info.Header.Get("authorization"), []string{"Bearer secret"}) {
			return ctx, status.Error(codes.Unauthenticated, "no token")
		}
		return ctx, nil
	}
	sidecar := newFakeSidecar(t)
	sidecar.network, sidecar.address = "tcp", "127.0.0.1:0"
	sidecar.serve(t, grpc.InTapHandle(authorize),
		grpc.Creds(credentials.NewTLS(&tls.Config{Certificates: https.TLS.Certificates})))

	cfg := sidecar.config()
	cfg.Client.TLS.Insecure = false
	cfg.Client.TLS.CAPem = configopaque.String(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: https.Certificate().Raw}))
	cfg.Client.Headers.Set("authorization", "Bearer secret")
	p := startPipelines(t, cfg)
	require.NoError(t, p.traces.ConsumeTraces(t.Context(), testdata.GenerateTraces(3)))
	eventually(t, "the copy and the stream are let in", func() bool {
		return sidecar.traces.SpanCount() == 3 && sidecar.watching.Load() == 1
	})
}
