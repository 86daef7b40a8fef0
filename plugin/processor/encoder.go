package firstfaultprocessor

import (
	"context"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/mem"
)

// An encoder writes batches into the buffer pool that the Collector's OTLP exporters use, which saves a large
// allocation for each copy. pdata opens that pool only to the messages of its own gRPC clients, so the encoder is a
// client connection that never dials: it encodes each call's message and returns.
type encoder struct {
	conn *grpc.ClientConn
}

// into is the call option that receives the encoded message.
type into struct {
	grpc.EmptyCallOption
	body *mem.BufferSlice
}

func newEncoder() (encoder, error) {
	codec := encoding.GetCodecV2("proto")
	encode := func(
		_ context.Context, _ string, message, _ any, _ *grpc.ClientConn, _ grpc.UnaryInvoker, options ...grpc.CallOption,
	) (err error) {
		*options[len(options)-1].(into).body, err = codec.Marshal(message)
		return err
	}
	conn, err := grpc.NewClient("passthrough:///encoder",
		grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithUnaryInterceptor(encode))
	return encoder{conn}, err
}

// pooled returns the request, encoded in buffers that go back to the pool when they are freed.
func pooled[Request, Response any](
	export func(context.Context, Request, ...grpc.CallOption) (Response, error), request Request,
) (body mem.BufferSlice, err error) {
	_, err = export(context.Background(), request, into{body: &body})
	return body, err
}
