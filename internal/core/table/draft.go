package table

import (
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Draft is a commit as a client wrote it.
type Draft struct {
	Table string `json:"table"`
	ID    string `json:"id"`
	Change
	// Follows is for workers' objects and ordered requests.
	Follows bool `json:"follows"`
	// These are a receipt's fields, which a request may carry back to no effect.
	Digest  ignored `json:"digest"`
	Status  ignored `json:"status"`
	Version ignored `json:"version"`

	// Fault is why the commit could not be read, if so.
	Fault error `json:"-"`
}

type ignored struct{}

func (ignored) UnmarshalJSONFrom(dec *jsontext.Decoder) error { return dec.SkipValue() }

// CheckSent refuses in a request what only a transaction object may hold.
func (d *Draft) CheckSent() error {
	if d.Follows {
		return Invalidf(`unknown field "follows"`)
	}
	return d.Fault
}

// Drafts is a list of commits in which a malformed one spoils only itself.
type Drafts []Draft

// UnmarshalJSONFrom reads the commits one by one only from a lenient decoder, since that takes a second pass.
func (d *Drafts) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	if lenient, _ := json.GetOption(dec.Options(), jsontext.AllowDuplicateNames); !lenient {
		return json.UnmarshalDecode(dec, (*[]Draft)(d))
	}
	var items []jsontext.Value
	if err := json.UnmarshalDecode(dec, &items); err != nil {
		return err
	}
	*d = make(Drafts, len(items))
	for i, item := range items {
		if err := Decode(item, "commits["+strconv.Itoa(i)+"]", &(*d)[i]); err != nil {
			// The receipt should still say which commit it is about.
			var names struct {
				Table string `json:"table"`
				ID    string `json:"id"`
			}
			_ = json.Unmarshal(item, &names)
			(*d)[i] = Draft{Table: names.Table, ID: names.ID, Fault: err}
		}
	}
	return nil
}

// DecodeList is Decode for a body that holds Drafts.
func DecodeList[T any](data []byte, into *T) error {
	if json.Unmarshal(data, into, strictJSON) == nil {
		return nil
	}
	return decode(data, "", into, strictJSON, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
}

// DecodeDrafts reads a transaction object that a client has named.
func DecodeDrafts(object []byte) (Drafts, error) {
	var batch struct {
		FormatVersion int    `json:"formatVersion"`
		Commits       Drafts `json:"commits"`
	}
	if err := CheckShape(object, 10*MaxListItems); err != nil {
		return nil, err
	}
	switch err := DecodeList(object, &batch); {
	case err != nil:
		return nil, err
	case batch.FormatVersion != FormatVersion:
		return nil, Invalidf("formatVersion is %d, but this release reads %d", batch.FormatVersion, FormatVersion)
	case len(batch.Commits) == 0 || len(batch.Commits) > MaxItems:
		return nil, Invalidf("commits must have from 1 to %d items", MaxItems)
	}
	return batch.Commits, nil
}
