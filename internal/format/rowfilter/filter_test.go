package rowfilter

import (
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/weir/weir/internal/model/schema"
	"github.com/weir/weir/internal/model/table"
)

func newFilter(t *testing.T, where map[string][]jsontext.Value) *Filter {
	t.Helper()
	user := schema.StructOf(schema.Schema{{ID: 3, Name: "mail", Type: schema.Named("string")}})
	of := &table.Table{Settings: table.Settings{Schema: schema.Schema{
		{ID: 1, Name: "id", Type: schema.Named("long")}, {ID: 2, Name: "user", Type: user}, {ID: 4, Name: "device", Type: schema.Named("uuid")},
	}}}
	conditions, err := Conditions(of, where)
	if err != nil {
		t.Fatal(err)
	}
	f, _ := New(of, conditions)
	return f
}

func TestCut(t *testing.T) {
	f := newFilter(t, map[string][]jsontext.Value{"id": {[]byte(`5`)}, "user.mail": {[]byte(`"ann@x"`)}})
	const hers, others = `{"ID": "5", "user": {"mail": "ann@x"}}`, `{"id": 5, "user": {"mail": "joann@x"}}`
	for body, want := range map[string]string{
		hers: "", others: others, hers + "\n" + others: others, hers[:len(hers)-3]: "",
		"{\"id\": 5,\n\"mail\": \"ann\\u0040x\"}\n" + others: others,
		`{"id": 51, "mail": "ann@x"}`:                        `{"id": 51, "mail": "ann@x"}`,
		`{"uid": 5, "mail": "ann@x"}`:                        `{"uid": 5, "mail": "ann@x"}`,
	} {
		got := f.Cut(body)
		if got != want {
			t.Errorf("Cut(%q) = %q, want %q", body, got, want)
		}
	}
}

func TestRescuedValues(t *testing.T) {
	const device = "6ba7b810-9dad-11d1-80b4-00c04fd430c8"
	for _, c := range []struct {
		column, value, rescued string
		want                   bool
	}{
		{"id", `5`, `{"id": 5}`, true},
		{"id", `5`, `{"order": {"id": 5}, "count": 5}`, false},
		{"id", `5`, `{"_raw": "{\"id\": 5, \"cut"}`, true},
		{"id", `5`, `{"_raw": "{\"id\": 55"}`, false},
		{"user.mail", `"a"`, `{"user.mail": "a"}`, true},
		{"user.mail", `"a"`, `{"User": {"mail": "a"}}`, true},
		{"User.Mail", `"a"`, `{"user": [1, {"mail": ["b", "a"]}]}`, true},
		{"user.mail", `"a"`, `{"mail": "a", "user": 1}`, false},
		{"device", `"` + device + `"`, `{"device": "6BA7B810-9dad-11d1-80b4-00c04fd430c8"}`, true},
	} {
		f := newFilter(t, map[string][]jsontext.Value{c.column: {[]byte(c.value)}})
		if f.conditions[0].inRescued([]byte(c.rescued)) != c.want {
			t.Errorf("%s = %s in %s: want %t", c.column, c.value, c.rescued, c.want)
		}
	}
}
