package firstfaultprocessor

import (
	"context"

	"go.opentelemetry.io/collector/exporter"
	"go.opentelemetry.io/collector/exporter/exporterhelper"
	"go.opentelemetry.io/collector/exporter/exporterhelper/xexporterhelper"
	"go.opentelemetry.io/collector/pdata/plog"
	"go.opentelemetry.io/collector/pdata/plog/plogotlp"
	"go.opentelemetry.io/collector/pdata/pmetric"
	"go.opentelemetry.io/collector/pdata/pmetric/pmetricotlp"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/pdata/ptrace/ptraceotlp"
	"google.golang.org/grpc/mem"
)

// A signal is what differs between traces, logs and metrics.
type signal[Data, Helper any] struct {
	method string
	// marshal writes TracesData, LogsData or MetricsData, each the same on the wire as its export request.
	marshal func(Data) ([]byte, error)
	// marshalPooled writes the same bytes for less CPU, in a buffer up to several times their size.
	marshalPooled func(encoder, Data) (mem.BufferSlice, error)
	count         func(Data) int
	lost          func(records uint64) loss
	newHelper     func(context.Context, exporter.Settings, xexporterhelper.RequestConverterFunc[Data],
		xexporterhelper.RequestConsumeFunc, ...exporterhelper.Option) (Helper, error)
	consume func(Helper, context.Context, Data) error
}

var tracesSignal = signal[ptrace.Traces, exporter.Traces]{
	method:  "/opentelemetry.proto.collector.trace.v1.TraceService/Export",
	marshal: (&ptrace.ProtoMarshaler{}).MarshalTraces,
	marshalPooled: func(e encoder, data ptrace.Traces) (mem.BufferSlice, error) {
		return pooled(ptraceotlp.NewGRPCClient(e.conn).Export, ptraceotlp.NewExportRequestFromTraces(data))
	},
	count:     ptrace.Traces.SpanCount,
	lost:      func(records uint64) loss { return loss{spans: records} },
	newHelper: xexporterhelper.NewTracesRequest,
	consume:   exporter.Traces.ConsumeTraces,
}

var logsSignal = signal[plog.Logs, exporter.Logs]{
	method:  "/opentelemetry.proto.collector.logs.v1.LogsService/Export",
	marshal: (&plog.ProtoMarshaler{}).MarshalLogs,
	marshalPooled: func(e encoder, data plog.Logs) (mem.BufferSlice, error) {
		return pooled(plogotlp.NewGRPCClient(e.conn).Export, plogotlp.NewExportRequestFromLogs(data))
	},
	count:     plog.Logs.LogRecordCount,
	lost:      func(records uint64) loss { return loss{logs: records} },
	newHelper: xexporterhelper.NewLogsRequest,
	consume:   exporter.Logs.ConsumeLogs,
}

var metricsSignal = signal[pmetric.Metrics, exporter.Metrics]{
	method:  "/opentelemetry.proto.collector.metrics.v1.MetricsService/Export",
	marshal: (&pmetric.ProtoMarshaler{}).MarshalMetrics,
	marshalPooled: func(e encoder, data pmetric.Metrics) (mem.BufferSlice, error) {
		return pooled(pmetricotlp.NewGRPCClient(e.conn).Export, pmetricotlp.NewExportRequestFromMetrics(data))
	},
	count:     pmetric.Metrics.DataPointCount,
	lost:      func(records uint64) loss { return loss{points: records} },
	newHelper: xexporterhelper.NewMetricsRequest,
	consume:   exporter.Metrics.ConsumeMetrics,
}
