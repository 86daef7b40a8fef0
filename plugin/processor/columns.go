package firstfaultprocessor

import (
	"encoding/binary"
	"math"
	"regexp"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"firstfault/processor/internal/firstfaultv1"
)

const (
	// longestText is more than the sidecar reads of any name or value.
	longestText = 4096
	// mostKeys bounds the memory of a choice.
	mostKeys = 4096
)

var little = binary.LittleEndian

// A choice remembers which keys an expression matches.
type choice struct {
	expression *regexp.Regexp
	known      map[string]bool
}

func newChoice(expression string) (*choice, error) {
	compiled, err := regexp.Compile("^(?:" + expression + ")$")
	return &choice{compiled, map[string]bool{}}, err
}

func (c *choice) has(key string) bool {
	chosen, known := c.known[key]
	if !known && len(key) <= longestText {
		if len(c.known) >= mostKeys {
			clear(c.known)
		}
		chosen = c.expression.MatchString(key)
		c.known[key] = chosen
	}
	return chosen
}

// columns gathers spans in the form that columns.proto describes. Each distinct text is written once.
type columns struct {
	firstfaultv1.SpanColumns
	spanKeys, eventKeys *choice
	// The places of the texts, and of the values that hold a string.
	texts, strings map[string]uint32
	scratch        []byte
}

func newColumns(wanted *firstfaultv1.Wanted) (c *columns, err error) {
	c = &columns{texts: map[string]uint32{}, strings: map[string]uint32{}}
	if c.spanKeys, err = newChoice(wanted.GetSpanAttributes()); err != nil {
		return nil, err
	}
	c.eventKeys, err = newChoice(wanted.GetEventAttributes())
	c.text("")
	return c, err
}

func (c *columns) spans() int { return len(c.Kind) }

// size is roughly the bytes that take would return.
func (c *columns) size() int {
	return len(c.Texts) + 80*c.spans() + 2*(len(c.Key)+len(c.EventKey)+len(c.LinkTraceId))
}

// take returns the encoded message, and begins another in the same memory.
func (c *columns) take() ([]byte, error) {
	body, err := proto.Marshal(&c.SpanColumns)
	message := c.ProtoReflect()
	message.Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		message.Set(field, protoreflect.ValueOfBytes(value.Bytes()[:0]))
		return true
	})
	clear(c.texts)
	clear(c.strings)
	c.text("")
	return body, err
}

// ended closes the text that has just been written, and returns its place.
func (c *columns) ended() uint32 {
	c.TextEnds = little.AppendUint32(c.TextEnds, uint32(len(c.Texts)))
	return uint32(len(c.TextEnds)/4 - 1)
}

func (c *columns) text(text string) uint32 {
	if text == "" && len(c.TextEnds) > 0 {
		return 0
	}
	text = cut(text)
	place, known := c.texts[text]
	if !known {
		c.Texts = append(c.Texts, text...)
		place = c.ended()
		c.texts[text] = place
	}
	return place
}

// encoded returns the place of what is in the scratch buffer.
func (c *columns) encoded() uint32 {
	place, known := c.texts[string(c.scratch)]
	if !known {
		c.Texts = append(c.Texts, c.scratch...)
		place = c.ended()
		c.texts[string(c.scratch)] = place
	}
	return place
}

func (c *columns) value(value pcommon.Value) uint32 {
	if value.Type() != pcommon.ValueTypeStr {
		c.scratch = appendValue(c.scratch[:0], value)
		return c.encoded()
	}
	place, known := c.strings[cut(value.Str())]
	if !known {
		c.Texts = appendValue(c.Texts, value)
		place = c.ended()
		c.strings[cut(value.Str())] = place
	}
	return place
}

func (c *columns) resource(resource pcommon.Resource) uint32 {
	c.scratch = c.scratch[:0]
	var buffer [128]byte
	for key, value := range resource.Attributes().All() {
		encoded := appendValue(buffer[:0], value)
		size := 2 + protowire.SizeBytes(len(key)) + protowire.SizeBytes(len(encoded))
		c.scratch = protowire.AppendVarint(append(c.scratch, firstField), uint64(size))
		c.scratch = protowire.AppendString(append(c.scratch, firstField), key)
		c.scratch = protowire.AppendBytes(append(c.scratch, secondField), encoded)
	}
	return c.encoded()
}

// chosen appends the chosen attributes to two columns, and returns where they end.
func (c *columns) chosen(attributes pcommon.Map, choice *choice, keys, values *[]byte) uint32 {
	for key, value := range attributes.All() {
		if choice.has(key) {
			*keys = little.AppendUint32(*keys, c.text(key))
			*values = little.AppendUint32(*values, c.value(value))
		}
	}
	return uint32(len(*keys) / 4)
}

func (c *columns) add(span ptrace.Span, resource uint32) {
	trace, id, parent := span.TraceID(), span.SpanID(), span.ParentSpanID()
	c.TraceId = append(c.TraceId, trace[:]...)
	c.SpanId = append(c.SpanId, id[:]...)
	c.ParentSpanId = append(c.ParentSpanId, parent[:]...)
	c.Resource = little.AppendUint32(c.Resource, resource)
	c.Name = little.AppendUint32(c.Name, c.text(span.Name()))
	c.TraceState = little.AppendUint32(c.TraceState, c.text(span.TraceState().AsRaw()))
	c.StatusMessage = little.AppendUint32(c.StatusMessage, c.text(span.Status().Message()))
	c.Kind = append(c.Kind, small(span.Kind()))
	c.StatusCode = append(c.StatusCode, small(span.Status().Code()))
	c.StartTimeUnixNano = little.AppendUint64(c.StartTimeUnixNano, uint64(span.StartTimestamp()))
	c.EndTimeUnixNano = little.AppendUint64(c.EndTimeUnixNano, uint64(span.EndTimestamp()))
	c.AttributeEnds = little.AppendUint32(c.AttributeEnds, c.chosen(span.Attributes(), c.spanKeys, &c.Key, &c.Value))
	for _, event := range span.Events().All() {
		before := uint32(len(c.EventKey) / 4)
		if end := c.chosen(event.Attributes(), c.eventKeys, &c.EventKey, &c.EventValue); end > before {
			c.EventAttributeEnds = little.AppendUint32(c.EventAttributeEnds, end)
		}
	}
	c.EventEnds = little.AppendUint32(c.EventEnds, uint32(len(c.EventAttributeEnds)/4))
	for _, link := range span.Links().All() {
		trace, id := link.TraceID(), link.SpanID()
		c.LinkTraceId = append(c.LinkTraceId, trace[:]...)
		c.LinkSpanId = append(c.LinkSpanId, id[:]...)
	}
	c.LinkEnds = little.AppendUint32(c.LinkEnds, uint32(len(c.LinkSpanId)/8))
}

func small[Enum ~int32](number Enum) byte { return byte(min(max(number, 0), math.MaxUint8)) }

func cut(text string) string { return text[:min(len(text), longestText)] }

// The tags of the fields of OTLP's AnyValue, KeyValue and Resource.
const (
	firstField  = 1<<3 | byte(protowire.BytesType)
	secondField = 2<<3 | byte(protowire.BytesType)
	boolField   = 2<<3 | byte(protowire.VarintType)
	intField    = 3<<3 | byte(protowire.VarintType)
	doubleField = 4<<3 | byte(protowire.Fixed64Type)
)

// appendValue encodes an AnyValue. The sidecar reads no list, map or bytes, so those are left empty.
func appendValue(to []byte, value pcommon.Value) []byte {
	switch value.Type() {
	case pcommon.ValueTypeStr:
		return protowire.AppendString(append(to, firstField), cut(value.Str()))
	case pcommon.ValueTypeBool:
		return protowire.AppendVarint(append(to, boolField), protowire.EncodeBool(value.Bool()))
	case pcommon.ValueTypeInt:
		return protowire.AppendVarint(append(to, intField), uint64(value.Int()))
	case pcommon.ValueTypeDouble:
		return protowire.AppendFixed64(append(to, doubleField), math.Float64bits(value.Double()))
	default:
		return to
	}
}
