package read

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/apache/thrift/lib/go/thrift"

	"github.com/weir/weir/internal/format/parquet"
	"github.com/weir/weir/internal/model/schema"
)

// The library decodes a footer into many times its size, and allocates and recurses as far as the numbers in it say.
// So this file walks a footer first, and keeps none of it.

const (
	maxFooterBytes = 32 << 20
	// A list takes two levels of a footer's schema.
	maxSchemaDepth = 2*schema.MaxDepth + 1
	maxThriftDepth = 16

	// These are about what the parts of a footer take once decoded.
	structBytes, memberBytes = 96, 16
)

// The ids of the Thrift fields that are needed here.
const footerSchemaID, elementNameID, elementChildrenID = 2, 4, 5

var errLargeFooter = fmt.Errorf("its footer is over the limit of %d MiB", maxFooterBytes>>20)

// footerWalk is the state of measureFooter.
type footerWalk struct {
	ctx       context.Context
	in        thrift.TProtocol
	sizeBytes int64

	fields, pathBytes int
	// groups are the fields of the schema whose children have not all come yet, the outermost first.
	groups []openGroup
}

type openGroup struct{ childrenLeft, pathBytes int }

// measureFooter says about how much memory a footer takes once it is decoded.
func measureFooter(ctx context.Context, footer []byte) (sizeBytes int64, err error) {
	data := &thrift.TMemoryBuffer{Buffer: bytes.NewBuffer(footer)}
	w := &footerWalk{ctx: ctx, in: thrift.NewTCompactProtocolConf(data, nil), sizeBytes: int64(len(footer))}
	err = w.members(func(id int16, kind thrift.TType) error {
		if id == footerSchemaID && kind == thrift.LIST {
			return w.items(func(thrift.TType) error { return w.schemaElement() })
		}
		return w.value(kind, 0)
	})
	return w.sizeBytes, err
}

func (w *footerWalk) members(read func(id int16, kind thrift.TType) error) error {
	w.sizeBytes += structBytes
	if _, err := w.in.ReadStructBegin(w.ctx); err != nil {
		return err
	}
	for {
		_, kind, id, err := w.in.ReadFieldBegin(w.ctx)
		if err != nil {
			return err
		}
		if kind == thrift.STOP {
			return w.in.ReadStructEnd(w.ctx)
		}
		if err := read(id, kind); err != nil {
			return err
		}
	}
}

func (w *footerWalk) items(read func(kind thrift.TType) error) error {
	kind, count, err := w.in.ReadListBegin(w.ctx)
	for i := 0; i < count && err == nil; i++ {
		err = read(kind)
	}
	return err
}

func (w *footerWalk) value(kind thrift.TType, depth int) error {
	w.sizeBytes += memberBytes
	switch {
	case depth > maxThriftDepth:
		return errors.New("its footer is nested too deeply")
	case kind == thrift.STRUCT:
		return w.members(func(_ int16, kind thrift.TType) error { return w.value(kind, depth+1) })
	case kind == thrift.LIST:
		return w.items(func(kind thrift.TType) error { return w.value(kind, depth+1) })
	}
	return thrift.Skip(w.ctx, w.in, kind, maxThriftDepth)
}

func (w *footerWalk) schemaElement() error {
	var name string
	var children int32
	err := w.members(func(id int16, kind thrift.TType) (err error) {
		switch {
		case id == elementNameID && kind == thrift.STRING:
			name, err = w.in.ReadString(w.ctx)
		case id == elementChildrenID && kind == thrift.I32:
			children, err = w.in.ReadI32(w.ctx)
		default:
			err = w.value(kind, 0)
		}
		return err
	})
	if err != nil {
		return err
	}
	return w.addField(len(name), int(children))
}

func (w *footerWalk) addField(nameBytes, children int) error {
	for len(w.groups) > 0 && w.groups[len(w.groups)-1].childrenLeft == 0 {
		w.groups = w.groups[:len(w.groups)-1]
	}
	pathBytes := nameBytes + 1
	if len(w.groups) > 0 {
		parent := &w.groups[len(w.groups)-1]
		parent.childrenLeft--
		pathBytes += parent.pathBytes
	}
	w.groups = append(w.groups, openGroup{children, pathBytes})
	w.fields++
	w.pathBytes += pathBytes
	w.sizeBytes += int64(parquet.FieldBytes + 4*pathBytes)
	switch {
	case w.fields > parquet.MaxFields || children > parquet.MaxFields || w.pathBytes > parquet.MaxPathBytes:
		return parquet.ErrLargeSchema
	case len(w.groups) > maxSchemaDepth:
		return parquet.ErrDeepSchema
	}
	return nil
}
