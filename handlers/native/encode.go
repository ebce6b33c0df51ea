package native

import (
	"errors"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"

	"github.com/weir/weir/api"
)

// replyOptions encode the generated types as the API always has. Their tags were written for encoding/json's omitempty,
// and cannot say that an unpartitioned table's files have an empty partition, or that an opaque table's schema is null.
var replyOptions = json.JoinOptions(
	jsonv1.OmitEmptyWithLegacySemantics(true),
	jsontext.AllowInvalidUTF8(true), // a reply may quote text that came in broken
	json.WithMarshalers(json.JoinMarshalers(
		json.MarshalToFunc(encodeFile), json.MarshalToFunc(encodeQuarantinedFile), json.MarshalToFunc(encodeSchema))),
)

type fileMembers struct {
	Path           string         `json:"path"`
	Size           int64          `json:"size"`
	Rows           int64          `json:"rows"`
	Partition      api.Partition  `json:"partition,omitzero"`
	Stats          jsontext.Value `json:"stats,omitzero"`
	DeletedRows    int64          `json:"deletedRows,omitzero"`
	DeletionVector string         `json:"deletionVector,omitzero"`
	Reason         string         `json:"reason,omitzero"`
}

func encodeFile(enc *jsontext.Encoder, f *api.File) error {
	return json.MarshalEncode(enc, &fileMembers{
		Path: f.Path, Size: f.Size, Rows: f.Rows, Partition: f.Partition, Stats: jsontext.Value(f.Stats), DeletedRows: f.DeletedRows, DeletionVector: f.DeletionVector,
	})
}

func encodeQuarantinedFile(enc *jsontext.Encoder, f *api.QuarantinedFile) error {
	return json.MarshalEncode(enc, &fileMembers{Path: f.Path, Size: f.Size, Rows: f.Rows, Partition: f.Partition, Reason: f.Reason})
}

func encodeSchema(enc *jsontext.Encoder, columns []api.Column) error {
	if columns == nil {
		return enc.WriteToken(jsontext.Null)
	}
	return errors.ErrUnsupported // as any other list
}
