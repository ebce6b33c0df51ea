package records

import (
	"fmt"
	"testing"
)

func TestValuesOfConnect(t *testing.T) {
	const date = `{"type": "int32", "name": "io.debezium.time.Date"}`
	const cents = `{"type": "bytes", "name": "org.apache.kafka.connect.data.Decimal", "parameters": {"scale": "2"}}`
	const clock = `{"type": "int64", "name": "io.debezium.time.MicroTime"}`
	for _, c := range []struct{ schema, payload, want string }{
		{date, `-1`, `"1969-12-31"`},
		{date, `null`, `null`},
		{date, `"soon"`, `{"unconverted":"soon"}`},
		{cents, `"/w=="`, `"-0.01"`},
		{cents, `12.5`, `12.5`},
		{clock, `1500000`, `"00:00:01.5"`},
		{clock, `86400000000`, `{"unconverted":86400000000}`},
		{`{"type": "int64", "name": "io.debezium.time.Timestamp"}`, `-1`, `"1969-12-31T23:59:59.999"`},
		{`{"type": "struct", "name": "io.debezium.data.VariableScaleDecimal"}`, `{"scale": -2, "value": "Bw=="}`, `"700"`},
		{`{"type": "array", "items": ` + date + `}`, `[0, null]`, `["1970-01-01",null]`},
		{`{"type": "map", "keys": {"type": "string"}, "values": ` + date + `}`, `{"a": 1}`, `[["a","1970-01-02"]]`},
		{`{"type": "struct", "fields": [{"field": "on", ` + date[1:] + `]}`, `{"on": 0, "other": 0}`, `{"on":"1970-01-01","other":0}`},
	} {
		value, err := NewJSON().Read(fmt.Appendf(nil, `{"schema":%s,"payload":%s}`, c.schema, c.payload))
		got := string(value.AppendTo(nil))
		if err != nil || got != c.want {
			t.Errorf("%s as %s: got %s, %v; want %s", c.payload, c.schema, got, err, c.want)
		}
	}
}
