package contain

import (
	"fmt"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/weir/weir/internal/model/packed"
	"github.com/weir/weir/internal/test/weirtest"
)

const (
	ordersTable = `{"schema": [{"name": "id", "type": "long"}, {"name": "who", "type": "string"}, {"name": "day", "type": "date"},
		{"name": "total", "type": "double"}]}`
	orders = "long:7 string:Ida Roe date:2026-03-25 double:4100.75 long:8 string:Li Wu date:2026-04-01 double:0.5"
)

// ordersAsSaved differ only in what /rows takes too.
var ordersAsSaved = map[string]string{
	"clean":      "id,who,day,total\n7,Ida Roe,2026-03-25,4100.75\n8,Li Wu,2026-04-01,0.5\n",
	"semicolons": "id;who;day;total\r\n7;Ida Roe;2026-03-25;4100.75\r\n8;Li Wu;2026-04-01;0.5\r\n",
	"tabs":       "id\twho\tday\ttotal\n7\tIda Roe\t2026-03-25\t4100.75\n8\tLi Wu\t2026-04-01\t0.5\n",
	"cr":         "id,who,day,total\r7,Ida Roe,2026-03-25,4100.75\r8,Li Wu,2026-04-01,0.5\r",
	"sep":        "sep=;\nid;who;day;total\n7;Ida Roe;2026-03-25;4100.75\n8;Li Wu;2026-04-01;0.5\n",
	"title":      "Orders,,,\n\nid,who,day,total\n7,Ida Roe,2026-03-25,4100.75\n8,Li Wu,2026-04-01,0.5\n",
}

var ordersInLocales = map[string]string{
	"german":   "id;who;day;total\n7;Ida Roe;25.03.2026;4.100,75\n8;Li Wu;01.04.2026;0,5\n",
	"american": "id,who,day,total\n7,Ida Roe,3/25/2026,\"4,100.75\"\n8,Li Wu,4/1/2026,0.5\n",
	"japanese": "id,who,day,total\n7,Ida Roe,2026/03/25,4100.75\n8,Li Wu,2026/04/01,0.5\n",
	"british":  "id,who,day,total\n7,Ida Roe,25 Mar 2026,4100.75\n8,Li Wu,1 Apr 2026,0.5\n",
}

// values spells all that a table holds, with its types.
func (l *loader) values(name string) string {
	var values []string
	l.eachValue(name, func(column *packed.Field, value packed.Reader) {
		values = append(values, fmt.Sprint(column.Type, ":", packed.Text(column.Type, value)))
	})
	return strings.Join(values, " ")
}

func TestPutTakesCSVAsPeopleSaveIt(t *testing.T) {
	l := newLoader(t)
	for _, files := range []map[string]string{ordersAsSaved, ordersInLocales} {
		for name, content := range files {
			path := l.write(name+".csv", content)
			l.Create(name+"_made", ordersTable)
			for _, table := range []string{name, name + "_made"} {
				l.put("", table, path)
				weirtest.Equal(t, table, l.values(table), orders)
			}
		}
	}
	weirtest.WantWords(t, l.refused("id,day\n1,03/04/2026\n2,04/04/2026\n", "ambiguous", "-"), `"day"`, "03/04/2026", "ISO 8601")
}

func TestRowsTakeCSVAsPeopleSaveItButGuessNoValues(t *testing.T) {
	l := newLoader(t)
	for name, content := range ordersAsSaved {
		l.Create(name, ordersTable)
		l.Append(name, "", content, "Content-Type: text/csv")
		weirtest.Equal(t, name, l.values(name), orders)
	}
	for _, content := range ordersInLocales {
		l.Do("POST /tables/clean/rows", content, "Content-Type: text/csv").WantProblem(400, "invalid_row", `"day"`, "ISO 8601")
	}
}

func TestPutSaysWhichValueMadeAString(t *testing.T) {
	l := newLoader(t)
	output := l.put("", "csv", l.write("sales.csv", "id,amount\n1,2.5\n2,n/a\n3,4\nTotal,6.5\n"))
	weirtest.WantWords(t, output, `"id" is a string, since row 4 (line 5)`, `"Total"`, `"amount" is a string, since row 2 (line 3)`, `"n/a"`)

	output = l.put(`{"v": 1} {"v": 2} {"v": "x"} {"v": [true]}`, "json", "-")
	weirtest.WantWords(t, output, `"v" is a string, since row`)
	weirtest.Equal(t, "values", l.values("json"), "string:1 string:2 string:x string:[true]")
}

func TestCSVCostsMemoryInProportion(t *testing.T) {
	compressor, err := zstd.NewWriter(nil)
	weirtest.Must(t, err)
	for name, c := range map[string]struct {
		start, repeated, end string
		megabytes, status    int
		words                string
	}{
		"commas in the header":   {"id", ",", "\n1\n", 60, 413, "20000 cells"},
		"commas in a row":        {"id\n1", ",", "\n", 60, 413, "20000 cells"},
		"quoted cells in a row":  {"id\n1", `,""`, "\n", 60, 413, "20000 cells"},
		"lines above the header": {"", "\n", "id\n1\n", 60, 413, "524288 bytes"},
		"a long name":            {"id,", "n", "\n1,2\n", 60, 413, "524288 bytes"},
		"a long number":          {"id\n", "1", "\n", 20, 400, "4096 bytes"},
		"a long date":            {"day\n2026-01-01 ", "1", "\n", 20, 400, "4096 bytes"},
		"a quote left open":      {"who\n\"", "a\n", "", 20, 400, "quote"},
	} {
		t.Run(name, func(t *testing.T) {
			replica, client := start(newEnv(t), ordersTable)
			body := compressor.EncodeAll([]byte(c.start+strings.Repeat(c.repeated, c.megabytes*1e6/len(c.repeated))+c.end), nil)
			reply := client.Do("POST /tables/t/rows", string(body), "Content-Type: text/csv", "Content-Encoding: zstd")
			wantPeakBelow(t, replica, 512)
			reply.WantProblem(c.status, map[int]string{400: "invalid_row", 413: "too_large"}[c.status], c.words)
		})
	}
}
