package firstfaultprocessor

import (
	"context"
	"errors"
	"time"

	"go.opentelemetry.io/collector/consumer/consumererror"
	"go.opentelemetry.io/collector/exporter/exporterhelper"
	"go.opentelemetry.io/collector/exporter/exporterhelper/xexporterhelper"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/status"
)

// bookkeeping is about what a queued request holds besides its body. Without it, tiny requests could take several
// times the queue's bound.
const bookkeeping = 256

// A request is a copy of one batch, already encoded. The batch belongs to the next consumer once it is passed on, and
// bytes are smaller and cheaper to make than a clone.
type request struct {
	method   string
	body     mem.BufferSlice
	records  int
	deadline time.Time
}

func (r *request) ItemsCount() int { return r.records }

func (r *request) BytesSize() int { return r.body.Len() + bookkeeping }

// MergeSplit is called only by a queue that batches, and ours does not.
func (*request) MergeSplit(
	context.Context, int, exporterhelper.RequestSizerType, xexporterhelper.Request,
) ([]xexporterhelper.Request, error) {
	return nil, errors.ErrUnsupported
}

// send makes one attempt. Its error is permanent if there must be no other.
func (r *request) send(ctx context.Context, conn *grpc.ClientConn) error {
	// An attempt gets all the time that is left: a slow sidecar may yet count a request that timed out, and would then
	// count its retry too.
	ctx, cancel := context.WithDeadline(ctx, r.deadline)
	defer cancel()
	err := conn.Invoke(ctx, r.method, r, nil, grpc.ForceCodecV2(encoded{}))
	if err == nil {
		return nil
	}
	answer := status.Convert(err)
	delay, throttled := retryDelay(answer)
	retryable := answer.Code() == codes.Unavailable || answer.Code() == codes.ResourceExhausted && throttled
	if !retryable || delay >= time.Until(r.deadline) {
		return consumererror.NewPermanent(err)
	}
	return exporterhelper.NewThrottleRetry(err, delay)
}

func retryDelay(answer *status.Status) (time.Duration, bool) {
	for _, detail := range answer.Details() {
		if info, ok := detail.(*errdetails.RetryInfo); ok {
			return info.GetRetryDelay().AsDuration(), true
		}
	}
	return 0, false
}

// encoded is the gRPC codec that sends a request's body as it is.
type encoded struct{}

func (encoded) Name() string { return "proto" }

func (encoded) Marshal(message any) (mem.BufferSlice, error) {
	// gRPC frees what it is given, and a retry needs the body again.
	body := message.(*request).body
	body.Ref()
	return body, nil
}

// Unmarshal ignores the reply. It can only tell of records that the sidecar rejected, which the sidecar counts itself.
func (encoded) Unmarshal(mem.BufferSlice, any) error { return nil }
