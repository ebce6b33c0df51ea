package rowwriter

import (
	"context"
	"fmt"

	"github.com/weir/weir/internal/format/batch"
	"github.com/weir/weir/internal/format/rows"
	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/ident"
	"github.com/weir/weir/internal/model/packed"
	"github.com/weir/weir/internal/model/strictjson"
	"github.com/weir/weir/internal/model/txlog"
	"github.com/weir/weir/internal/rules/tablestate"
	"github.com/weir/weir/internal/rules/upsert"
)

// A keyed table's write takes no more versions once it has maxChanges. Each takes about changeBytes beside its row.
const maxChanges, changeBytes = 200_000, 300

// addChanges counts each upsert in the file that it would go to.
func (d *draft) addChanges(packedFor shape, run packed.Reader) error {
	d.changes = upsert.Read(d.changes, &d.table.Settings, packedFor.table.Schema, run)
	for _, change := range d.changes[len(d.into):] {
		var into *file
		if change.Op == packed.Upsert {
			group, err := packedFor.GroupOf(change.Row)
			if err != nil {
				return err
			}
			into = d.fileFor(packedFor, group, change.Row)
			d.values += int64(into.columns.Leaves)
		}
		d.into = append(d.into, into)
	}
	return nil
}

// collapse gives the files the rows that stay. A patch that makes no row which the table could take becomes a dead letter.
func (d *draft) collapse(stored map[string]upsert.Stored) (winners []upsert.Row, letters []txlog.DeadLetter) {
	present := d.shapeOf(batch.CommitRows{SchemaID: d.table.Schemas.CurrentID, SpecID: d.table.SpecID})
	table := upsert.Table{
		Stored: stored, Layout: present.Layout(),
		Check:  func(made packed.Reader) error { return checkPatched(present, made) },
		Refuse: func(patch upsert.Row, cause error) { letters = append(letters, patchLetter(patch, cause)) },
	}
	for _, at := range table.Collapse(d.changes) {
		winner, into := d.changes[at], d.into[at]
		winners = append(winners, winner)
		if winner.Op.Removes() {
			continue
		}
		if into == nil {
			group, _ := present.GroupOf(winner.Row) // checkPatched has found it
			into = d.fileFor(present, group, winner.Row)
		}
		into.Parts = append(into.Parts, winner.Row)
	}
	return winners, letters
}

func checkPatched(present shape, row packed.Reader) error {
	layout := present.Layout()
	for position, value := range layout.Members(row) {
		if value == nil && layout.Fields[position].Required {
			return fmt.Errorf("its key has no row, and it lacks the column %q, which is not nullable", layout.Fields[position].Name)
		}
	}
	if _, err := layout.Measure(row, 1); err != nil {
		return err
	}
	_, err := present.GroupOf(row)
	return err
}

// patchLetter has the patch as it could be sent again.
func patchLetter(patch upsert.Row, cause error) txlog.DeadLetter {
	body := rows.AppendJSON(nil, &patch.Row, patch.Layout)
	body = body[:len(body)-1]
	for _, position := range patch.Cleared {
		body = append(strictjson.AppendText(append(body, ','), patch.Layout.Fields[position].Name), ":null"...)
	}
	return txlog.DeadLetter{ID: "patch-" + ident.FreshID(), Reason: "a patch could not be applied: " + cause.Error(), Body: string(body) + `,"_op":"patch"}`}
}

// keyedWrite is what the passes of a write have made.
type keyedWrite struct {
	adds    []datafile.File
	winners []upsert.Row
	patched map[string]bool
	letters []txlog.DeadLetter
}

// setAside takes out the changes of deferred keys. A truncation is for both parts.
func (d *draft) setAside(stored map[string]upsert.Stored) (changes []upsert.Row, into []*file) {
	kept := 0
	for i, change := range d.changes {
		deferred := stored[change.Key].Deferred
		if deferred || change.Op == packed.Truncate {
			changes, into = append(changes, change), append(into, d.into[i])
		}
		if !deferred {
			d.changes[kept], d.into[kept] = change, d.into[i]
			kept++
		}
	}
	if kept == len(d.changes) {
		return nil, nil
	}
	d.changes, d.into = d.changes[:kept], d.into[:kept]
	return changes, into
}

// storePass writes the files for as many changes as the rows that they patch leave room for, and leaves the others in the draft.
func (s *Service) storePass(ctx context.Context, d *draft, w *keyedWrite) error {
	stored, err := s.Deletes.Stored(ctx, d.table, d.changes)
	if err != nil {
		return fmt.Errorf("looking up keys: %w", err)
	}
	changes, into := d.setAside(stored)
	winners, letters := d.collapse(stored)
	files := d.files()
	if len(files) > 0 {
		adds, err := s.Files.Store(ctx, d.table, "", files)
		if err != nil {
			return err
		}
		w.adds = append(w.adds, adds...)
	}
	for _, file := range files {
		file.Parts = nil
	}
	for i, winner := range winners {
		winners[i].Row = nil
		if stored[winner.Key].Row != nil {
			w.patched[winner.Key] = true
		}
	}
	w.winners, w.letters = append(w.winners, winners...), append(w.letters, letters...)
	d.changes, d.into = changes, into
	return nil
}

// commitKeyed is transact.FileWriter.Commit for a keyed table.
func (s *Service) commitKeyed(ctx context.Context, d *draft, then func(*tablestate.State)) (done bool, err error) {
	w := keyedWrite{patched: map[string]bool{}}
	for len(d.changes) > 0 {
		if err := s.storePass(ctx, d, &w); err != nil {
			return false, err
		}
	}
	verdict, err := s.Deletes.CommitWrite(ctx, d.table, txlog.WriteCommit(d.write, w.adds), w.winners, w.patched, func(state *tablestate.State) {
		for _, letter := range w.letters {
			letter.At = state.Now
			state.Changes.DeadLetters = append(state.Changes.DeadLetters, letter)
		}
		then(state)
	})
	if err == nil && verdict.Rejection != nil && verdict.Rejection.Code != fault.StaleBase {
		err = verdict.Rejection
	}
	return verdict.Rejection == nil, err
}
