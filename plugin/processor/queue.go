package firstfaultprocessor

import (
	"context"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/config/configoptional"
	"go.opentelemetry.io/collector/config/configretry"
	"go.opentelemetry.io/collector/consumer/consumererror"
	"go.opentelemetry.io/collector/exporter"
	"go.opentelemetry.io/collector/exporter/exporterhelper"
	"go.opentelemetry.io/collector/exporter/exporterhelper/xexporterhelper"
	"google.golang.org/grpc/mem"
)

// senders is how many copies of one signal are in flight at once.
const senders = 4

// There is no limit on elapsed time here: each copy has its own deadline, so the helper gives up only on a permanent
// error, and that is where a loss is counted.
var retry = configretry.BackOffConfig{
	Enabled:             true,
	InitialInterval:     250 * time.Millisecond,
	RandomizationFactor: 0.5,
	Multiplier:          2,
	MaxInterval:         2 * time.Second,
}

// A queue holds one signal's copies, in the Collector's exporter helper, until they are sent or lost.
type queue[Data any] struct {
	// offer never blocks, and keeps no reference to the data.
	offer func(Data)
	// put queues a copy that is already encoded. The data only carries it through the helper.
	put func(*request, Data)
}

type encodedKey struct{}

func startQueue[Data any, Helper component.Component](
	ctx context.Context, host component.Host, set exporter.Settings, cfg *Config, s *sidecar, sig signal[Data, Helper],
) (*queue[Data], error) {
	var pending atomic.Int64
	encode := func(ctx context.Context, data Data) (_ xexporterhelper.Request, err error) {
		if r, ok := ctx.Value(encodedKey{}).(*request); ok {
			r.deadline = time.Now().Add(cfg.Timeout)
			return r, nil
		}
		r := &request{method: sig.method, records: sig.count(data), deadline: time.Now().Add(cfg.Timeout)}
		if pending.Load() <= senders {
			r.body, err = sig.marshalPooled(s.encoder, data)
			return r, err
		}
		// A copy that has to wait gets a buffer of its exact size, so that a backlog takes what the queue says it does.
		body, err := sig.marshal(data)
		r.body = mem.BufferSlice{mem.SliceBuffer(body)}
		return r, err
	}
	settle := func(records int, err error) {
		pending.Add(-1)
		if err != nil {
			s.losses.add(sig.lost(uint64(records)), err)
		}
	}
	send := func(_ context.Context, queued xexporterhelper.Request) error {
		r := queued.(*request)
		err := r.send(s.calls, s.conn)
		if err == nil || consumererror.IsPermanent(err) {
			r.body.Free()
			settle(r.records, err)
		}
		return err
	}
	bounds := exporterhelper.QueueBatchConfig{
		Sizer:        exporterhelper.RequestSizerTypeBytes,
		QueueSize:    cfg.QueueMiB << 20,
		NumConsumers: senders,
	}
	helper, err := sig.newHelper(ctx, set, encode, send,
		xexporterhelper.WithQueueBatch(configoptional.Some(bounds), xexporterhelper.QueueBatchSettings{}),
		exporterhelper.WithRetry(retry),
		exporterhelper.WithTimeout(exporterhelper.TimeoutConfig{}),
	)
	if err != nil {
		return nil, err
	}
	s.started = append(s.started, helper)

	enqueue := func(ctx context.Context, data Data, records int) {
		pending.Add(1)
		if err := sig.consume(helper, ctx, data); err != nil {
			settle(records, err)
		}
	}
	// The caller's context stays out of the queue, where it would keep the caller's request alive.
	offer := func(data Data) {
		if records := sig.count(data); records > 0 && cfg.Copy {
			enqueue(context.Background(), data, records)
		}
	}
	put := func(r *request, data Data) {
		enqueue(context.WithValue(context.Background(), encodedKey{}, r), data, r.records)
	}
	return &queue[Data]{offer, put}, helper.Start(ctx, host)
}
