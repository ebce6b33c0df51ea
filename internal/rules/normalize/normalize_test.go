package normalize_test

import (
	"bytes"
	"errors"
	"path"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/weir/weir/internal/format/batch"
	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/ident"
	"github.com/weir/weir/internal/model/objectkey"
	"github.com/weir/weir/internal/model/schema"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/model/txlog"
	"github.com/weir/weir/internal/rules/normalize"
)

const fullCommit = `{"id": "c", "add": [{"path": "p=a/1", "size": 5, "rows": 2, "stats": {"nullCount": {"b": 0, "a": 1}}}],
	"remove": ["z"], "removePartitions": [{"p": null}], "offsets": [{"source": "s", "from": 1, "to": 2}]}`

// storedBatch is fullCommit in format 1. Every release must read it, and give that commit this digest.
const storedBatch = `{"formatVersion":3,"commits":[{"id":"c","digest":"1f4ec535977c0189991e82021d8cece21c584e08dc32b18a1ff6c20bf68e7c1b",` +
	`"add":[{"path":"p=a/1","size":5,"rows":2,"partition":{"p":"a"},"stats":{"nullCount":{"a":1,"b":0}}}],` +
	`"remove":["z"],"removePartitions":[{"p":null}],"offsets":[{"source":"s","from":1,"to":2}]}]}`

func normalized(t *table.Table, body []byte) (txlog.Commit, error) {
	draft, err := batch.DecodeDraft(body)
	if err != nil {
		return txlog.Commit{}, err
	}
	return normalize.For(t).Commit(draft, ident.FreshID)
}

func TestTheStoredFormIsFixed(t *testing.T) {
	commit, err := normalized(newTable("p"), []byte(fullCommit))
	if err != nil {
		t.Fatal(err)
	}
	if stored := batch.Encode([]txlog.Commit{commit}); string(stored) != storedBatch {
		t.Errorf("stored as %s", stored)
	}
	if _, err := batch.Decode([]byte(`{"commits": 7, "formatVersion": 1000}`)); !errors.Is(err, fault.ErrNewerFormat) {
		t.Errorf("a newer format: %v", err)
	}
}

func TestPartitionValuesHaveOneSpelling(t *testing.T) {
	for _, c := range []struct{ kind, given, want string }{
		{"long", "+007", "7"}, {"byte", "128", ""}, {"integer", "1.0", ""}, {"boolean", "True", "true"},
		{"date", "2001-02-03", "2001-02-03"}, {"date", "2001-02-30", ""}, {"date", "2001-2-3", ""},
		{"double", "1.50", "1.5"}, {"float", "NaN", ""}, {"string", " a ", " a "}, {"string", "", ""},
		{"decimal(4,2)", "-01.5", "-1.50"}, {"decimal(4,2)", "-0", "0.00"}, {"decimal(4,0)", "100", "100"},
		{"decimal(4,2)", "100", ""}, {"decimal(4,2)", "1.005", ""}, {"decimal(4,2)", ".", ""},
		{"timestamp", "2001-01-01T01:00:00+01:00", "2001-01-01 00:00:00"},
		{"timestamp_ntz", "2001-01-01T00:00:00.5", "2001-01-01 00:00:00.500000"},
		{"timestamp_ntz", "2001-01-01 00:00:00.0000001", ""}, {"timestamp_ntz", "2001-01-01T00:00:00Z", ""},
	} {
		typed := newTable("p")
		typed.Schema = schema.Schema{{Name: "p", Type: schema.Named(c.kind)}}
		got, err := typed.NormalizePartition(datafile.Partition{"p": &c.given})
		if (err != nil) != (c.want == "") || err == nil && *got["p"] != c.want {
			t.Errorf("%s %q: got %s, %v; want %q", c.kind, c.given, got.Key(), err, c.want)
		}
	}
}

func TestAFolderReadsBackAsItsPartition(t *testing.T) {
	text := rapid.OneOf(rapid.StringOfN(rapid.RuneFrom([]rune("a_=/%+ .é")), 1, 9, -1), rapid.Just("__HIVE_DEFAULT_PARTITION__"))
	rapid.Check(t, func(r *rapid.T) {
		column := text.Draw(r, "column")
		partitioned, want := newTable(column), datafile.Partition{column: rapid.Ptr(text, true).Draw(r, "value")}
		file := partitioned.Folder(want) + "x=y"
		if _, got := datafile.PartitionInPath(file); !reflect.DeepEqual(got, want) || partitioned.CheckUserPath(file) != nil {
			r.Fatalf("%q reads as %s", file, got.Key())
		}
	})
}

// checkStorable holds an accepted commit to what the stream and the commit URL rely on.
func checkStorable(t *testing.T, commit txlog.Commit) {
	stored := batch.Encode([]txlog.Commit{commit})
	checkEncoding(t, commit)
	queued, unfit, err := batch.ReadQueued(newTable("p"), stored)
	if err != nil || len(unfit) > 0 {
		t.Fatalf("%s cannot be read back: %v, %v", stored, err, unfit)
	}
	if again := batch.Encode(queued); !bytes.Equal(again, stored) {
		t.Fatalf("%s is written again as %s", stored, again)
	}
	drafts, err := batch.DecodeDrafts(stored)
	if err != nil {
		t.Fatal(err)
	}
	if again, err := normalize.For(newTable("p")).Commit(drafts[0], ident.FreshID); err != nil || again.Digest != commit.Digest {
		t.Fatalf("%s changes when it is normalised again: %v", stored, err)
	}
}

func FuzzCommitBody(f *testing.F) {
	for _, body := range []string{fullCommit, "\xef\xbb\xbf{}", `{"add": [null]}`, `{"remove": ["\u2028<"]}`, `{"add":[{"path":"p=%FF/a","size":0,"rows":0}]}`} {
		f.Add([]byte(body))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		commit, err := normalized(newTable("p"), body)
		if err == nil {
			checkStorable(t, commit)
		} else if fault.Is(fault.From(err), fault.Unavailable) {
			t.Fatalf("bad input is answered as an outage: %v", err)
		}
	})
}

func FuzzTransactionObject(f *testing.F) {
	f.Add([]byte(storedBatch))
	f.Add([]byte(`{"formatVersion": 1, "commits": [7, null, {"add": 1, "add": 2}]}`))
	f.Fuzz(func(t *testing.T, object []byte) {
		_, _, _ = batch.ReadQueued(newTable("p"), object)
		drafts, _ := batch.DecodeDrafts(object)
		for _, draft := range drafts {
			if commit, err := normalize.For(newTable("p")).Commit(draft, ident.FreshID); err == nil {
				checkStorable(t, commit)
			}
		}
	})
}

func FuzzPath(f *testing.F) {
	for _, seed := range []string{"a/b", "../a", "a//b", "_delta_log/0", "a/./b", "a/", "c-0123456789ab-x"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, given string) {
		at := newTable()
		if key := at.Location.Join(given).Key; at.CheckUserPath(given) == nil && (path.Clean(key) != key || strings.HasPrefix(given, "_") || len(key) > 1024) {
			t.Fatalf("%q is accepted", given)
		}
	})
}
func newTable(partitionBy ...string) *table.Table {
	t := &table.Table{ID: "0123456789ab", Name: "t", Location: objectkey.DefaultLocation("weir", "t"), Settings: table.DefaultSettings()}
	t.PartitionBy, t.Compaction.MinFiles = partitionBy, 2
	return t
}

// model judges one commit at a time, in the plainest way.
