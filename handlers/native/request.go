package native

import (
	"bytes"
	"cmp"
	"errors"
	"reflect"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/weir/weir/api"
	"github.com/weir/weir/handlers/web"
	"github.com/weir/weir/internal/format/batch"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/ident"
	"github.com/weir/weir/internal/model/strictjson"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/model/txlog"
)

const defaultWaitSeconds = 20

var errFollows = fault.Invalidf(`unknown field "follows"`)

// or returns the value of a parameter, or fallback if it was left out.
func or[T any](given *T, fallback T) T {
	if given == nil {
		return fallback
	}
	return *given
}

func explainParameter(err error) error {
	bad, malformed := errors.AsType[*api.InvalidParamFormatError](err)
	if malformed {
		return fault.Invalidf("the parameter %s is malformed, or is given twice", bad.ParamName)
	}
	return fault.Invalidf("%s", ident.Clip(err.Error(), 200))
}

// readJSON reads the request's body, whatever its Content-Type.
func readJSON(c *web.Call) ([]byte, error) {
	body, err := c.Body()
	if err != nil {
		return nil, err
	}
	return body, batch.CheckShape(body)
}

// decode reads the request's body into a value.
func decode[T any](c *web.Call, into *T) error {
	body, err := readJSON(c)
	if err != nil {
		return err
	}
	return strictjson.Decode(body, "", into)
}

// decodeOptional is decode for a body that may be left out.
func decodeOptional[T any](c *web.Call, into *T) error {
	body, err := readJSON(c)
	if err != nil || len(bytes.TrimSpace(body)) == 0 {
		return err
	}
	return strictjson.Decode(body, "", into)
}

// decodeDraft reads a body that is one commit.
func decodeDraft(c *web.Call) (txlog.Draft, error) {
	body, err := readJSON(c)
	if err != nil {
		return txlog.Draft{}, err
	}
	draft, err := batch.DecodeDraft(body)
	refuseFollows(&draft)
	return draft, err
}

// decodeList is decode for a body with commits that may fail one by one.
func decodeList[T any](c *web.Call, into *T, drafts *batch.Drafts) error {
	body, err := readJSON(c)
	if err != nil {
		return err
	}
	if err := strictjson.DecodeLoosely(body, into); err != nil {
		return err
	}
	files := 0
	for i := range *drafts {
		refuseFollows(&(*drafts)[i])
		(*drafts)[i].Author = c.Access.Author(cmp.Or(c.Parameter("table"), (*drafts)[i].Table))
		files += len((*drafts)[i].Add)
	}
	if len(*drafts) > table.MaxItems || files > table.MaxItems {
		return fault.Errorf(fault.TooLarge, "commits has %d commits that add %d files; the limit on each is %d", len(*drafts), files, table.MaxItems)
	}
	return nil
}

// refuseFollows keeps out of a request what only a transaction object may hold.
func refuseFollows(draft *txlog.Draft) {
	if draft.Follows {
		draft.Fault = errFollows
	}
}

// replyOnly are the members of a table's reply that are no settings. A request may carry them back to no effect.
var replyOnly = slices.DeleteFunc(memberNames[api.Table](), func(name string) bool {
	return slices.Contains(memberNames[api.TableSettings](), name)
})

func memberNames[T any]() (names []string) {
	for field := range reflect.TypeFor[T]().Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		names = append(names, name)
	}
	return names
}

// decodePatch reads a body of table settings.
func decodePatch(c *web.Call) (table.Patch, error) {
	body, err := readJSON(c)
	patch := strictjson.Patch[table.Definition](body, replyOnly...)
	var given struct {
		Retention map[string]jsontext.Value `json:"retention"`
	}
	_ = json.Unmarshal(body, &given) // the patch reports what is wrong
	return func(d *table.Definition) error {
		// Any other null leaves its setting alone, which here would go on removing rows.
		if given.Retention["expire"].Kind() == 'n' {
			d.Retention.Expire.AfterSeconds = 0
		}
		return patch(d)
	}, err
}
