package catalog

import (
	"context"
	"time"

	"github.com/weir/weir/internal/core/table"
	"github.com/weir/weir/storage/postgres"
)

// Create makes a table from the body of a request. If the same body made it before, created is false.
func (c *Catalog) Create(ctx context.Context, name string, body []byte) (t *table.Table, created bool, err error) {
	if err := table.CheckName("the table's name", name); err != nil {
		return nil, false, err
	}
	definition, err := table.Define(body)
	if err != nil {
		return nil, false, err
	}
	digest, err := definition.Digest()
	if err != nil {
		return nil, false, err
	}
	wanted := table.DefaultLocation(c.Bucket, name)
	if definition.Location != "" {
		wanted, _ = table.ParseLocation(definition.Location) // Define has parsed it
	}
	// Asked before the lock is taken, but it only counts if the table is new.
	occupied := c.checkVacant(ctx, wanted)

	t, existing, err := c.DB.CreateTable(ctx, name, digest, func(others postgres.Creation) (*table.Table, error) {
		t := &table.Table{ID: table.NewID(), Name: name, Location: wanted, Settings: definition.Settings}
		if definition.Location != "" {
			if err := checkApart(ctx, others, wanted); err != nil {
				return nil, err
			}
			return t, occupied
		}
		used, err := others.NameUsed(ctx, name)
		if err == nil && (used || occupied != nil || checkApart(ctx, others, wanted) != nil) {
			t.Location = table.DefaultLocation(c.Bucket, name+"-"+t.ID)
		}
		return t, err
	})
	if err != nil {
		return nil, false, err
	}
	if existing != "" && existing != digest {
		return nil, false, table.Errorf(table.TableExists, "the table %q exists, and was created with other settings; PATCH changes them", name)
	}
	c.put(t, true)
	c.announce(ctx, t.ID)
	return t, existing == "", nil
}

// checkVacant refuses a location that Weir manages or that holds a Delta table.
func (c *Catalog) checkVacant(ctx context.Context, at table.Location) error {
	if err := at.CheckAgainst(c.Bucket); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	for _, err := range c.Objects.List(ctx, at.Join(table.DeltaFolder), "") {
		switch {
		case err == nil:
			return table.Errorf(table.LocationInUse, "location %q holds a _delta_log", at)
		case table.Is(err, table.Unavailable):
			return err
		}
		return table.Invalidf("location cannot be used: %v", err)
	}
	return nil
}

func checkApart(ctx context.Context, others postgres.Creation, at table.Location) error {
	names, err := others.Overlapping(ctx, at)
	if len(names) > 0 {
		return table.Errorf(table.LocationInUse, "location %q overlaps that of the table %q", at, names[0])
	}
	return err
}

// Patch merges the settings in the body of a request into a table's.
func (c *Catalog) Patch(ctx context.Context, tableID string, body []byte) (*table.Table, error) {
	state, err := c.Change(ctx, tableID, table.Need{}, func(tx *postgres.Tx) error {
		next, err := tx.Patched(body)
		if err != nil {
			return err
		}
		recount, regroup := tx.Configure(next)
		if recount {
			if err := tx.Recount(ctx, nil); err != nil {
				return err
			}
		}
		if !regroup {
			return nil
		}
		// Or else jobs would wait in a group that no longer exists.
		jobs, err := tx.OpenJobs(ctx, nil)
		for _, job := range jobs {
			tx.Regroup(job)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	c.announce(ctx, tableID)
	return state.Table, nil
}

// Delete forgets a table. Its data files stay.
func (c *Catalog) Delete(ctx context.Context, tableID string) error {
	if err := c.DB.DeleteTable(ctx, tableID); err != nil {
		return err
	}
	c.forget(tableID)
	c.announce(ctx, tableID)
	return nil
}

// announce sends a hint before the reply, so that the client's next request finds every replica up to date.
func (c *Catalog) announce(ctx context.Context, tableID string) {
	ctx, cancel := context.WithTimeout(ctx, 250*time.Millisecond)
	defer cancel()
	_ = c.Redis.Announce(ctx, c.replica, []string{tableID}) // the sweep covers a lost hint
}
