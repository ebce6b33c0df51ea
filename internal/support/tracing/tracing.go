// Package tracing follows a request from intake into the flush that applies it: by its id in log lines, and, if an
// endpoint is set, by OpenTelemetry spans.
package tracing

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/ident"
)

const (
	// Header carries a request's id, in the request if the client has one, and in every reply.
	Header      = "X-Request-Id"
	traceParent = "traceparent"
	maxLinks    = 128
)

// RequestIDs returns the ids in origins.
func RequestIDs(origins []string) []string {
	ids := make([]string, len(origins))
	for i, origin := range origins {
		ids[i], _, _ = strings.Cut(origin, "/")
	}
	return ids
}

type originKey struct{}

// OriginOf returns the request of ctx as a queue entry remembers it: its id, then a slash and its traceparent if traced.
func OriginOf(ctx context.Context) string {
	origin, _ := ctx.Value(originKey{}).(string)
	return origin
}

// Tracer makes spans. A nil Tracer makes none.
type Tracer struct {
	provider *sdktrace.TracerProvider
	tracer   trace.Tracer
}

// New exports spans by OTLP over HTTP. Sampling and the rest follow the standard OTEL_ variables.
func New(ctx context.Context, endpoint string) (*Tracer, error) {
	exporter, err := otlptracehttp.New(ctx, otlptracehttp.WithEndpointURL(strings.TrimSuffix(endpoint, "/")+"/v1/traces"))
	if err != nil {
		return nil, fmt.Errorf("making the trace exporter: %w", err)
	}
	service, err := resource.New(ctx, resource.WithAttributes(attribute.String("service.name", "weir")), resource.WithFromEnv())
	if err != nil {
		return nil, fmt.Errorf("reading the OTEL_ resource variables: %w", err)
	}
	provider := sdktrace.NewTracerProvider(sdktrace.WithBatcher(exporter), sdktrace.WithResource(service))
	return &Tracer{provider: provider, tracer: provider.Tracer("weir")}, nil
}

// Close sends the last spans, if the collector takes them at once.
func (t *Tracer) Close(ctx context.Context) {
	if t != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		_ = t.provider.Shutdown(ctx)
	}
}

// Span is a piece of work under way. Its zero value is one that is not traced.
type Span struct{ span trace.Span }

// End ends the span, as failed if err is set.
func (s Span) End(err error) {
	if s.span == nil {
		return
	}
	if err != nil {
		s.span.SetStatus(codes.Error, string(fault.From(err).Code))
	}
	s.span.End()
}

// Request gives a request its id, which is the client's own if that is well formed, and its span.
func (t *Tracer) Request(r *http.Request) (ctx context.Context, id string, span Span) {
	id = r.Header.Get(Header)
	if id == "" || ident.CheckID(Header, id) != nil {
		id = ident.RandomHex(16)
	}
	ctx = r.Context()
	origin := id
	if t != nil {
		ctx = propagation.TraceContext{}.Extract(ctx, propagation.HeaderCarrier(r.Header))
		ctx, span.span = t.tracer.Start(ctx, r.Method+" "+r.Pattern, trace.WithSpanKind(trace.SpanKindServer),
			trace.WithAttributes(attribute.String("weir.request_id", id), attribute.String("url.path", ident.Clip(r.URL.Path, 300))))
		if span.span.IsRecording() {
			carrier := propagation.MapCarrier{}
			propagation.TraceContext{}.Inject(ctx, carrier)
			origin += "/" + carrier[traceParent]
		}
	}
	return context.WithValue(ctx, originKey{}, origin), id, span
}

// Flush starts the span of a flush, linked to the first of its traced requests.
func (t *Tracer) Flush(ctx context.Context, tableName string, commits int, origins []string) Span {
	if t == nil {
		return Span{}
	}
	var links []trace.Link
	for _, origin := range origins {
		_, parent, traced := strings.Cut(origin, "/")
		if traced && len(links) < maxLinks {
			links = append(links, trace.LinkFromContext(propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{traceParent: parent})))
		}
	}
	_, span := t.tracer.Start(ctx, "flush", trace.WithLinks(links...), //nolint:spancheck // the caller ends it
		trace.WithAttributes(attribute.String("weir.table", tableName), attribute.Int("weir.commits", commits)))
	return Span{span}
}
