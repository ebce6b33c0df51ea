package contain

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/klauspost/compress/zstd"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/format/parquet/sample"
	"github.com/weir/weir/internal/test/proctest"
	"github.com/weir/weir/internal/test/weirtest"
)

const (
	asZstd  = "Content-Encoding: zstd"
	asArrow = "Content-Type: application/vnd.apache.arrow.stream"
	asCSV   = "Content-Type: text/csv"
)

// joined joins n texts, which format makes of their numbers.
func joined(n int, format, separator string) string {
	texts := make([]string, n)
	for i := range texts {
		texts[i] = fmt.Sprintf(format, i)
	}
	return strings.Join(texts, separator)
}

func longColumns(n int) string { return joined(n, `{"name": "c%d", "type": "long"}`, ",") }

func tableOf(columns, more string) string {
	return `{"compaction": {"enabled": false}, "schema": [{"name": "p", "type": "long"}, ` + columns + `]` + more + `}`
}

var (
	wideStruct = `{"type": "struct", "fields": [` + longColumns(500) + `]}`
	listTable  = tableOf(`{"name": "a", "type": {"type": "array", "elementType": `+wideStruct+`}}`, "")
	textTable  = tableOf(`{"name": "s", "type": "string"}`, "")
)

const byP = `, "partitionBy": ["p"]`

func rowOfNulls(nulls int) string { return `{"a": [null` + strings.Repeat(",null", nulls-1) + "]}\n" }

func zstded(text string) string {
	encoder, _ := zstd.NewWriter(nil)
	return string(encoder.EncodeAll([]byte(text), nil))
}

// noise is text that repeats only every MiB, so that it is small in a request and large in Parquet's pages.
func noise(sizeBytes int) string {
	random := make([]byte, 3<<18)
	_, _ = rand.NewChaCha8([32]byte{}).Read(random)
	return strings.Repeat(base64.StdEncoding.EncodeToString(random), 1+sizeBytes>>20)[:sizeBytes]
}

// arrowColumn is a stream of one column.
func arrowColumn(t *testing.T, name string, data arrow.ArrayData) string {
	schema := arrow.NewSchema([]arrow.Field{{Name: name, Type: data.DataType(), Nullable: true}}, nil)
	var out bytes.Buffer
	w := ipc.NewWriter(&out, ipc.WithSchema(schema), ipc.WithZstd())
	batch := array.NewRecordBatch(schema, []arrow.Array{array.MakeFromData(data)}, int64(data.Len()))
	weirtest.Must(t, errors.Join(w.Write(batch), w.Close()))
	return out.String()
}

// arrowNullStructs is one list of structs whose fields are all of Arrow's null type, which takes no bytes.
func arrowNullStructs(items int) arrow.ArrayData {
	var fields []arrow.Field
	var children []arrow.ArrayData
	for i := range 500 {
		fields = append(fields, arrow.Field{Name: fmt.Sprint("c", i), Type: arrow.Null, Nullable: true})
		children = append(children, array.NewNull(items).Data())
	}
	structs := array.NewData(arrow.StructOf(fields...), items, []*memory.Buffer{nil}, children, 0, 0)
	offsets := memory.NewBufferBytes(arrow.Int32Traits.CastToBytes([]int32{0, int32(items)}))
	return array.NewData(arrow.ListOf(structs.DataType()), 1, []*memory.Buffer{nil, offsets}, []arrow.ArrayData{structs}, 0, 0)
}

// arrowRepeated has one text in every row, through a dictionary.
func arrowRepeated(text string, rows int) arrow.ArrayData {
	values := array.NewStringBuilder(memory.DefaultAllocator)
	values.Append(text)
	kind := &arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int8, ValueType: arrow.BinaryTypes.String}
	indices := []*memory.Buffer{nil, memory.NewBufferBytes(make([]byte, rows))}
	return array.NewDataWithDictionary(kind, rows, indices, 0, 0, values.NewArray().Data().(*array.Data))
}

// startCapped does not run beside other tests, whose load would keep the collector from its work.
func startCapped(t *testing.T, settings string) (*weirtest.Env, *weirtest.Client) {
	env := weirtest.NewUnmigrated(t).OpenObjects()
	replica, c := start(env, settings)
	replica.CapMemory()
	return env, c
}

func atOnce(n int, do func(i int)) {
	var all sync.WaitGroup
	for i := range n {
		all.Go(func() { do(i) })
	}
	all.Wait()
}

// sendUntilTaken resends while the replica is busy with other large requests.
func sendUntilTaken(c *weirtest.Client, name, body string, headers ...string) weirtest.Reply {
	for {
		reply := c.Do("POST /tables/"+name+"/rows", body, headers...)
		if reply.Status != 503 {
			return reply
		}
	}
}

func TestRowsThatWouldTakeTooMuchMemoryAreRefused(t *testing.T) {
	for _, c := range []struct {
		name, settings, words string
		body                  func() string
		headers               []string
	}{
		{"900,000 null structs in a row", listTable, "16 MiB", func() string { return rowOfNulls(900_000) }, nil},
		{"as many in 200 rows", listTable, "with the nulls", func() string { return strings.Repeat(rowOfNulls(4500), 200) }, nil},
		{"null structs in Arrow", listTable, "16 MiB", func() string { return arrowColumn(t, "a", arrowNullStructs(20_000_000)) }, []string{asArrow}},
		{"a long number in every row of Arrow", textTable, "limit", func() string {
			return arrowColumn(t, "p", arrowRepeated("1."+strings.Repeat("0", 4000), 1_000_000))
		}, []string{asArrow}},
		{"a string of 60 MiB", textTable, "16 MiB", func() string { return zstded(`{"s": "` + noise(60<<20) + `"}`) }, []string{asZstd}},
		{"a cell of 60 MiB", textTable, "limit", func() string { return zstded("s\n" + noise(60<<20)) }, []string{asZstd, asCSV}},
		{
			"a map of 2 million keys", tableOf(`{"name": "m", "type": {"type": "map", "keyType": "long", "valueType": "long"}}`, ""), "16 MiB",
			func() string { return zstded(`{"m": {` + joined(2_000_000, `"%d":1`, ",") + `}}`) }, []string{asZstd},
		},
		{
			"a wide struct in 1,000 partitions", tableOf(`{"name": "s", "type": {"type": "struct", "fields": [`+longColumns(2000)+`]}}`, byP),
			"fewer partitions", func() string { return joined(1000, `{"p": %d, "s": {}}`, "\n") }, nil,
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			_, weir := startCapped(t, c.settings)
			weir.Do("POST /tables/t/rows", c.body(), c.headers...).WantProblem(413, "too_large", c.words)
			weir.Append("t", "", `{"p": 1}`)
		})
	}
}

func TestSparseRowsOfAWideTableMakeNarrowFiles(t *testing.T) {
	_, c := startCapped(t, tableOf(longColumns(2000), byP))
	c.Append("t", "", joined(1000, `{"p": %d, "c%[1]d": 1}`, "\n"))
	// Time and memory go with the columns that are written, and so does the size.
	for _, file := range c.List("t") {
		if file.Size > 2000 {
			t.Fatalf("a file of one row with two values has %d bytes", file.Size)
		}
	}
	weirtest.Equal(t, "rows", c.Table("t").Rows, 1000)
}

func TestTheLargestRequestsOfRowsFitTogether(t *testing.T) {
	_, c := startCapped(t, textTable)
	c.Create("lists", listTable)
	longest := zstded(strings.Repeat(`{"s": "`+noise(16<<20-100)+`"}`, 3))
	expanding := arrowColumn(t, "s", arrowRepeated(noise(5<<20), 25))
	atOnce(8, func(i int) {
		switch i % 4 {
		case 0:
			sendUntilTaken(c, "t", longest, asZstd).Want(200)
		case 1:
			sendUntilTaken(c, "t", expanding, asArrow).Want(200)
		case 2:
			sendUntilTaken(c, "t", `{"s": "`+noise(8<<20-100)+`"}`).Want(200)
		default:
			sendUntilTaken(c, "lists", strings.Repeat(rowOfNulls(8000), 10)).Want(200)
		}
	})
}

func TestSmallRequestsThatAFlushJoinsTakeBoundedMemory(t *testing.T) {
	const tables, requests = 4, 12
	_, c := startCapped(t, textTable)
	atOnce(tables, func(i int) {
		name := fmt.Sprint("t", i)
		c.Create(name, listTable)
		c.Patch(name, `{"ingest": {"windowMs": 60000}}`)
		c.Append(name, "", `{"p": 1}`)
		for range requests {
			// On a busy machine the verdict can be there before the answer goes.
			reply := c.Do("POST /tables/"+name+"/rows?wait=0", rowOfNulls(8000))
			if reply.Status != 200 {
				reply.Want(202)
			}
		}
		c.Patch(name, `{"ingest": {"windowMs": 0}}`)
		c.Append(name, "", `{"p": 1}`)
		weirtest.Equal(t, "rows", c.Drained(name).Rows, requests+2)
	})
}

func TestOversizedRowsThatTheReleaseQueuedAreRejected(t *testing.T) {
	env := weirtest.NewUnmigrated(t).OpenObjects()
	release, c := proctest.Released.Serve(env, "release")
	c.Create("t", listTable)
	c.Patch("t", `{"ingest": {"windowMs": 60000}}`)
	c.Append("t", "", `{"p": 1}`)
	for range 3 {
		c.Do("POST /tables/t/rows?wait=0", rowOfNulls(900_000)).Want(202)
	}
	c.Do("POST /tables/t/rows?wait=0", `{"p": 2}`).Want(202)
	release.Terminate()

	replica, c := subject.Serve(env, "replica")
	replica.CapMemory()
	c.Patch("t", `{"ingest": {"windowMs": 0}}`)
	c.Drained("t")
	weirtest.Equal(t, "rows", c.Table("t").Rows, 2)
	letters := c.DeadLetters("t")
	weirtest.Equal(t, "dead letters", len(letters), 3)
	weirtest.WantWords(t, letters[0].Reason, "16 MiB")
}

func TestFilesThatExpandAreRefusedWithinBoundedMemory(t *testing.T) {
	for _, c := range []struct {
		name, words string
		data        []byte
	}{
		{"a page that says so", "160 MiB", sample.ExpandingPage(250 << 20)},
		{"a page that is within the limit by its header", "decompress", sample.ExpandingPage(40 << 20)},
		{"a footer of many chunks", "160 MiB", sample.ManyChunks(1_500_000)},
		{"a footer that is within the limit", "does not match", sample.ManyChunks(600_000)},
		{"a long name above many columns", "full names", sample.LongPaths(10_000, 100_000)},
	} {
		t.Run(c.name, func(t *testing.T) {
			env, weir := startCapped(t, `{"verifyFiles": true}`)
			env.Put(place(env, "f"), c.data)
			commit := weirtest.JSON(api.Commit{Add: []api.File{{Path: "f", Size: int64(len(c.data)), Rows: 2}}})
			atOnce(16, func(int) { weir.Do("POST /tables/t/commits", commit).WantProblem(400, "invalid_file", c.words) })
		})
	}
}
