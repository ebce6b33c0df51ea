package faults

import (
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/test/weirtest"
)

func TestTheCheckerFindsPlantedFaults(t *testing.T) {
	// Each is planted in real stores or in the ledger, after a history that the checker has passed.
	plants := map[string]func(*testing.T, *writer, *weirtest.Client){
		"lost": func(t *testing.T, w *writer, _ *weirtest.Client) {
			// Another installation answers "committed" in this one's place.
			decoy := weirtest.New(t).Start()
			createTable(decoy.Client, w.table, "")
			w.conn = decoy.Conn
			w.settle(t.Context(), false, w.ledger.add(api.TableCommit{Table: w.table, ID: "astray", Add: w.upload(t.Context(), "0")}))
		},
		"doubled": func(t *testing.T, w *writer, _ *weirtest.Client) {
			twice := w.ledger.add(api.TableCommit{Table: w.table, ID: "twice", RemovePartitions: []api.Partition{{"day": new("0")}}})
			w.settle(t.Context(), false, twice)
			w.env.Exec(`DELETE FROM verdicts`)
			w.settle(t.Context(), false, twice)
		},
		"stage": func(t *testing.T, w *writer, _ *weirtest.Client) {
			// The stage never had a change that its writer was told of.
			w.stage(t.Context())
			staged := w.ledger.letters[len(w.ledger.letters)-1].stage
			staged.after = staged.before
		},
		"refused": func(t *testing.T, w *writer, _ *weirtest.Client) {
			// The stage is published, though its writer believes that it was dropped.
			w.stage(t.Context())
			w.ledger.letters[len(w.ledger.letters)-1].answers = nil
		},
		"missing": func(t *testing.T, w *writer, c *weirtest.Client) {
			live := w.location.Join(c.List(w.table)[0].Path)
			weirtest.Must(t, w.env.Stores.Objects.Delete(t.Context(), live.Bucket, []string{live.Key}))
		},
	}
	for breach, plant := range plants {
		t.Run(breach, func(t *testing.T) {
			t.Parallel()
			env, book := weirtest.New(t), newLedger()
			weir := env.Start()
			w := newWriter(env, weir.URL, createTable(weir.Client, "t", ""), book, 1, 0)
			w.settle(t.Context(), false, book.add(api.TableCommit{Table: "t", ID: "sound", Add: w.upload(t.Context(), "1")}))
			audit(env, weir.Client, book, "t")

			plant(t, w, weir.Client)
			found := check(book, drain(env, weir.Client, "t"))
			if !slices.ContainsFunc(found, func(s string) bool { return strings.HasPrefix(s, breach+":") }) {
				t.Fatalf("the checker found only %q", found)
			}
		})
	}
}
