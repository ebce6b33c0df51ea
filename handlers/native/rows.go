package native

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/weir/weir/api"
	"github.com/weir/weir/handlers/web"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/model/txlog"
	"github.com/weir/weir/internal/source/ingest"
	"github.com/weir/weir/internal/support/auth"
)

// SendRows implements POST /tables/{table}/rows.
func (a *API) SendRows(w http.ResponseWriter, r *http.Request, name api.TableName, params api.SendRowsParams) {
	a.serve(w, r, auth.Sender, func(c *web.Call) error {
		t, request, err := a.readRows(c, name, params.Delimiter, table.MaxBodyBytes)
		if err != nil {
			return err
		}
		if err := checkRowsQuery(r.URL.RawQuery, "id", "source", "from", "to", "wait", "delimiter", "op"); err != nil {
			return err
		}
		request.Op = or(params.Op, "")
		if request.ID, err = commitID(or(params.ID, ""), params.IdempotencyKey); err != nil {
			return err
		}
		if request.Offsets, err = offsetMove(params.Source, params.From, params.To); err != nil {
			return err
		}
		if err := checkOp(c, name, request.Op); err != nil {
			return err
		}
		deadline, err := c.CommitDeadline(or(params.Wait, defaultWaitSeconds))
		if err != nil {
			return err
		}
		receipt, err := a.Rows.Append(c.Ctx, t, request, deadline)
		if err != nil {
			return err
		}
		return replyReceipt(c, receipt)
	})
}

// SendEvents implements POST /tables/{table}/events.
func (a *API) SendEvents(w http.ResponseWriter, r *http.Request, name api.TableName, params api.SendEventsParams) {
	a.serve(w, r, auth.Sender, func(c *web.Call) error {
		t, request, err := a.readRows(c, name, nil, ingest.MaxEventsBytes)
		creates := fault.Is(err, fault.TableNotFound) && params.Source == nil && c.Access.Check(auth.Admin, name) == nil
		if err != nil && !creates {
			return err
		}
		request.ID, err = commitID(or(params.ID, ""), params.IdempotencyKey)
		request.Dedupe, request.Op = params.Dedupe != nil, or(params.Op, "")
		if request.Dedupe && (*params.Dedupe != "body" || request.ID != "") {
			err = fault.Invalidf("dedupe must be body, and comes without an id")
		}
		if err := cmp.Or(err, checkRowsQuery(r.URL.RawQuery, "id", "dedupe", "source", "from", "to", "wait", "op"), checkOp(c, name, request.Op)); err != nil {
			return err
		}
		if request.Offsets, err = offsetMove(params.Source, params.From, params.To); err != nil {
			return err
		}
		// Without a wait there would be nothing but errors to answer.
		deadline, err := c.Deadline(cmp.Or(or(params.Wait, 0), defaultWaitSeconds))
		if err == nil && creates {
			t, err = a.Rows.CreateFor(c.Ctx, name, &request)
		}
		if err != nil {
			return err
		}
		receipt, err := a.Rows.AppendEvents(c.Ctx, t, request, deadline)
		if err != nil {
			return err
		}
		if receipt.Failed() {
			return receipt.Error
		}
		view := viewReceipt(receipt.Receipt)
		view.Rescued, view.DeadLetters, view.AddedColumns = &receipt.Rescued, &receipt.DeadLetters, new(append([]string{}, receipt.AddedColumns...))
		return reply(c, http.StatusOK, view)
	})
}

// WriteRowFiles implements POST /tables/{table}/row-files.
func (a *API) WriteRowFiles(w http.ResponseWriter, r *http.Request, name api.TableName, params api.WriteRowFilesParams) {
	a.serve(w, r, auth.Appender, func(c *web.Call) error {
		t, request, err := a.readRows(c, name, params.Delimiter, table.MaxBodyBytes)
		if err != nil {
			return err
		}
		request.ID, request.Op = or(params.Key, ""), or(params.Op, "")
		files, err := a.Rows.WriteFiles(c.Ctx, t, request)
		if err != nil {
			return err
		}
		return reply(c, http.StatusOK, api.FileList{Files: views(files, viewFile)})
	})
}

func (a *API) readRows(c *web.Call, name string, delimiter *string, limit int64) (*table.Table, ingest.Request, error) {
	// The body comes first: a client that is still sending would not see a refusal.
	body, err := c.EncodedBody(limit)
	if err != nil {
		return nil, ingest.Request{}, err
	}
	t, err := a.Read.KnownTable(c.Ctx, name)
	header := c.Request.Header
	return t, ingest.Request{
		Body: body, ContentType: header.Get("Content-Type"), ContentEncoding: header.Get("Content-Encoding"),
		Delimiter: or(delimiter, ""), Keep: c.Keep, Author: c.Access.Author(name),
	}, err
}

func offsetMove(source *string, from, to *int64) ([]txlog.OffsetMove, error) {
	switch {
	case source != nil && from != nil && to != nil:
		return []txlog.OffsetMove{{Source: *source, From: *from, To: *to}}, nil
	case source != nil || from != nil || to != nil:
		return nil, fault.Invalidf("give all of source, from and to, or none")
	}
	return nil, nil
}

// checkOp keeps truncation from the tokens that may only add.
func checkOp(c *web.Call, name, op string) error {
	if !ingest.Truncates(op) {
		return nil
	}
	return c.Access.Check(auth.Writer, name)
}

// commitID takes the id from the request itself or from its Idempotency-Key. It is empty if neither has one.
func commitID(given string, idempotencyKey *string) (string, error) {
	key := strings.Trim(or(idempotencyKey, ""), `"`)
	id := cmp.Or(given, key)
	if key != "" && key != id {
		return "", fault.Invalidf("id and Idempotency-Key differ")
	}
	return id, nil
}

// checkRowsQuery refuses what would otherwise pass for a request without an id, whose resend lands twice.
func checkRowsQuery(raw string, known ...string) error {
	query, err := url.ParseQuery(raw)
	if err != nil {
		return fault.Invalidf("the query cannot be read: %.200v", err)
	}
	for name := range query {
		if !slices.Contains(known, name) {
			return fault.Invalidf("the parameter %.80q is none of %s", name, strings.Join(known, ", "))
		}
	}
	if query.Has("id") && query.Get("id") == "" {
		return fault.Invalidf("id is empty: give one, or leave it out")
	}
	return nil
}
