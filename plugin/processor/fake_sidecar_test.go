package firstfaultprocessor

import (
	"context"
	"net"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/consumer/consumertest"
	"go.opentelemetry.io/collector/pdata/plog/plogotlp"
	"go.opentelemetry.io/collector/pdata/pmetric/pmetricotlp"
	"go.opentelemetry.io/collector/pdata/ptrace/ptraceotlp"
	"google.golang.org/grpc"

	"firstfault/processor/internal/firstfaultv1"
)

// A fakeSidecar serves OTLP, Columns and Incidents on a Unix socket, and records what it is sent.
type fakeSidecar struct {
	firstfaultv1.UnimplementedIncidentsServer
	network, address string
	server           *grpc.Server

	traces  consumertest.TracesSink
	logs    consumertest.LogsSink
	metrics consumertest.MetricsSink
	columns columnsService
	// beforeTraces and beforeLoss, if set, can stall or refuse a call.
	beforeTraces, beforeLoss func(context.Context) error

	incidents chan *firstfaultv1.OpenIncidents
	watching  atomic.Int32
	mu        sync.Mutex
	reported  loss
}

// newFakeSidecar returns one that is down until serve is called.
func newFakeSidecar(t *testing.T) *fakeSidecar {
	// t.TempDir includes the test's name, which can pass the limit on a socket's path.
	dir, err := os.MkdirTemp("", "sidecar")
	require.NoError(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	return &fakeSidecar{
		network:   "unix",
		address:   filepath.Join(dir, "grpc.sock"),
		incidents: make(chan *firstfaultv1.OpenIncidents, 1),
	}
}

func (f *fakeSidecar) serve(t *testing.T, options ...grpc.ServerOption) *fakeSidecar {
	listener, err := net.Listen(f.network, f.address)
	require.NoError(t, err)
	f.address = listener.Addr().String()
	f.server = grpc.NewServer(append(options, grpc.WaitForHandlers(true))...)
	ptraceotlp.RegisterGRPCServer(f.server, &tracesService{sidecar: f})
	plogotlp.RegisterGRPCServer(f.server, &logsService{sidecar: f})
	pmetricotlp.RegisterGRPCServer(f.server, &metricsService{sidecar: f})
	firstfaultv1.RegisterIncidentsServer(f.server, f)
	firstfaultv1.RegisterColumnsServer(f.server, &f.columns)
	go f.server.Serve(listener)
	t.Cleanup(f.server.Stop)
	return f
}

func (f *fakeSidecar) config() *Config {
	cfg := defaultConfig().(*Config)
	cfg.Client.Endpoint = f.address
	if f.network == "unix" {
		cfg.Client.Endpoint = "unix://" + f.address
	}
	cfg.Client.TLS.Insecure = true
	return cfg
}

func (f *fakeSidecar) lost() loss {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.reported
}

func (f *fakeSidecar) Watch(_ *firstfaultv1.WatchRequest, stream firstfaultv1.Incidents_WatchServer) error {
	f.watching.Add(1)
	defer f.watching.Add(-1)
	for {
		select {
		case <-stream.Context().Done():
			return nil
		case open := <-f.incidents:
			if err := stream.Send(open); err != nil {
				return err
			}
		}
	}
}

func (f *fakeSidecar) ReportLoss(ctx context.Context, lost *firstfaultv1.Loss) (*firstfaultv1.LossReply, error) {
	if f.beforeLoss != nil {
		if err := f.beforeLoss(ctx); err != nil {
			return nil, err
		}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.reported = f.reported.plus(loss{lost.GetSpans(), lost.GetLogs(), lost.GetPoints()})
	return &firstfaultv1.LossReply{}, nil
}

type tracesService struct {
	ptraceotlp.UnimplementedGRPCServer
	sidecar *fakeSidecar
}

func (s *tracesService) Export(ctx context.Context, r ptraceotlp.ExportRequest) (ptraceotlp.ExportResponse, error) {
	if s.sidecar.beforeTraces != nil {
		if err := s.sidecar.beforeTraces(ctx); err != nil {
			return ptraceotlp.NewExportResponse(), err
		}
	}
	return ptraceotlp.NewExportResponse(), s.sidecar.traces.ConsumeTraces(ctx, r.Traces())
}

type logsService struct {
	plogotlp.UnimplementedGRPCServer
	sidecar *fakeSidecar
}

func (s *logsService) Export(ctx context.Context, r plogotlp.ExportRequest) (plogotlp.ExportResponse, error) {
	return plogotlp.NewExportResponse(), s.sidecar.logs.ConsumeLogs(ctx, r.Logs())
}

type metricsService struct {
	pmetricotlp.UnimplementedGRPCServer
	sidecar *fakeSidecar
}

func (s *metricsService) Export(ctx context.Context, r pmetricotlp.ExportRequest) (pmetricotlp.ExportResponse, error) {
	return pmetricotlp.NewExportResponse(), s.sidecar.metrics.ConsumeMetrics(ctx, r.Metrics())
}
