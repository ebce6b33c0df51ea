package batch

import (
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/strictjson"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/model/txlog"
)

// maxListItems bounds the items of all lists in one request together.
const maxListItems = 10 * table.MaxItems

// CheckShape refuses a body that would take far more memory decoded than it does as text.
func CheckShape(data []byte) error { return strictjson.CheckShape(data, table.MaxItems, maxListItems) }

// sent is a draft as it arrives. It may have the fields of a receipt, which are ignored.
type sent struct {
	txlog.Draft
	// These hide those of the change, which only Weir may set.
	Premise refused `json:"premise"`
	Undo    refused `json:"undo"`
	Schema  refused `json:"schema"`
	Spec    refused `json:"spec"`
	Write   refused `json:"write"`
	Digest  ignored `json:"digest"`
	Status  ignored `json:"status"`
	Version ignored `json:"version"`
}

type ignored struct{}

func (ignored) UnmarshalJSONFrom(dec *jsontext.Decoder) error { return dec.SkipValue() }

type refused struct{}

func (refused) UnmarshalJSONFrom(*jsontext.Decoder) error { return json.ErrUnknownName }

// DecodeDraft reads a body that is one commit.
func DecodeDraft(body []byte) (txlog.Draft, error) {
	var given sent
	err := strictjson.Decode(body, "", &given)
	return given.Draft, err
}

// Drafts is a list of commits. When strictjson.DecodeLoosely reads it, a malformed commit gets its own Fault, and the
// others are still read.
type Drafts []txlog.Draft

// UnmarshalJSONFrom reads the commits one by one only when it must, since that takes a second pass.
func (d *Drafts) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	if strictjson.IsLoose(dec) {
		return d.readOneByOne(dec)
	}
	var items []sent
	if err := json.UnmarshalDecode(dec, &items); err != nil {
		return err
	}
	*d = make(Drafts, len(items))
	for i := range items {
		(*d)[i] = items[i].Draft
	}
	return nil
}

func (d *Drafts) readOneByOne(dec *jsontext.Decoder) error {
	var items []jsontext.Value
	if err := json.UnmarshalDecode(dec, &items); err != nil {
		return err
	}
	*d = make(Drafts, len(items))
	for i, item := range items {
		var given sent
		if err := strictjson.Decode(item, "commits["+strconv.Itoa(i)+"]", &given); err != nil {
			// The receipt should still say which commit it is about.
			var names struct {
				Table string `json:"table"`
				ID    string `json:"id"`
			}
			_ = json.Unmarshal(item, &names)
			given.Draft = txlog.Draft{Table: names.Table, ID: names.ID, Fault: err}
		}
		(*d)[i] = given.Draft
	}
	return nil
}

// DecodeDrafts reads a transaction object that a client has named.
func DecodeDrafts(object []byte) (Drafts, error) {
	if err := strictjson.CheckShape(object, table.MaxItems, 10*maxListItems); err != nil {
		return nil, err
	}
	var given struct {
		FormatVersion int    `json:"formatVersion"`
		Commits       Drafts `json:"commits"`
	}
	if err := strictjson.DecodeLoosely(object, &given); err != nil {
		return nil, err
	}
	if given.FormatVersion < 1 || given.FormatVersion > FormatVersion {
		return nil, fault.Invalidf("formatVersion is %d, but this release reads 1 to %d", given.FormatVersion, FormatVersion)
	}
	if len(given.Commits) == 0 || len(given.Commits) > table.MaxItems {
		return nil, fault.Invalidf("commits must have from 1 to %d items", table.MaxItems)
	}
	return given.Commits, nil
}
