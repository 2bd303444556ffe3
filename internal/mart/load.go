package mart

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/millrace-etl/millrace/internal/bq"
	"github.com/millrace-etl/millrace/internal/fault"
	"github.com/millrace-etl/millrace/internal/job"
)

// Load describes one reading of the sheet to the steps that deliver it.
type Load struct {
	// ID is new with each reading, so that two attempts share no file, table or job.
	ID string `json:"id"`
	// Time is meta_business_date. It is later than that of any earlier load.
	Time   time.Time `json:"time"`
	Digest string    `json:"digest"`
	// Needed is false where the facts hold this reading already.
	Needed bool `json:"needed"`
	// Keyless is set where some row's key is blank or unreadable.
	Keyless  bool       `json:"keyless,omitempty"`
	FactRows []int64    `json:"fact_rows"`
	Account  job.Result `json:"account"`
}

// Standing is what BigQuery holds.
type Standing struct {
	runTime, loadTime time.Time
	digest            string
	// committed spells the facts' sizes as the last load left them, and factRows has them now.
	committed string
	factRows  []int64
	deleted   int64
}

// Standing starts no job.
func (t Target) Standing(ctx context.Context) (Standing, error) {
	standing, err := t.readLedger(ctx)
	if err != nil {
		return standing, err
	}
	for _, f := range t.Facts {
		rows := int64(-1)
		if metadata, err := t.Client.Describe(ctx, f.Table); err == nil {
			rows = int64(metadata.NumRows)
		} else if !bq.NotFound(err) {
			return standing, err
		}
		standing.factRows = append(standing.factRows, rows)
	}
	return standing, nil
}

func (t Target) readLedger(ctx context.Context) (s Standing, err error) {
	for row, err := range t.Client.Rows(ctx, t.ledger()) {
		if bq.NotFound(err) {
			break
		}
		if err != nil {
			return s, err
		}
		if len(row) < 5 {
			return s, fault.Permanentf("%s was not made by this pipeline; rename it", t.ledger())
		}
		s.runTime, _ = row[0].(time.Time)
		s.loadTime, _ = row[1].(time.Time)
		s.digest, _ = row[2].(string)
		s.committed, _ = row[3].(string)
		s.deleted, _ = row[4].(int64)
	}
	return s, nil
}

// intact is false once somebody has dropped a fact, or added or deleted rows.
func (s Standing) intact() bool {
	return slices.EqualFunc(strings.Fields(s.committed), s.factRows, func(then string, now int64) bool { return then == strconv.FormatInt(now, 10) })
}

// Weigh decides whether the sheet is to be loaded. It refuses one that would
// empty the facts, or nearly.
func (s *Sheet) Weigh(have Standing, in job.Input, now time.Time) (Load, error) {
	l := Load{
		ID: strings.ToLower(rand.Text()[:12]), Time: now.UTC().Truncate(time.Millisecond),
		Digest: s.digest(), Keyless: s.keyless > 0, FactRows: s.factRows, Account: s.Account(),
	}
	if !l.Time.After(have.loadTime) {
		l.Time = have.loadTime.Add(time.Millisecond)
	}
	if l.Needed = in.Force || l.Digest != have.digest || !have.intact(); !l.Needed {
		return l, nil
	}
	l.Account.Delivered, l.Account.Unchanged, l.Account.Tables = l.Account.Unchanged, 0, map[string]int64{}
	for i, f := range s.Facts {
		l.Account.Tables[f.Table.Name()] += l.FactRows[i]
	}
	if l.Keyless {
		return l, nil // such a load deletes nothing
	}
	held := max(have.factRows[0], 0)
	loss := job.Loss{Gone: held - int64(s.distinct), Held: held, Records: "rows", MaxShrink: s.MaxShrink}
	if s.places == nil {
		loss.Doubt = fmt.Sprintf("tab %q is empty", s.Sheet.Tab)
	}
	return l, loss.Check(in)
}

// CheckOrder refuses a run that holds the turn and yet is older than the last load.
func (s Standing) CheckOrder(run job.Run) error {
	if s.runTime.After(run.Time) {
		return fmt.Errorf("the tables were loaded by a run of %s, later than this one; see that no other pipeline writes them, and that the clock of the state database is right",
			job.Stamp(s.runTime))
	}
	return nil
}

// slot is a group of a fact, with its columns as positions among the sheet's.
type slot struct {
	label string
	// sources has -1 for the label.
	sources, values []int
}

func (s *Settings) slots(f Fact) (slots []slot) {
	for _, g := range f.groups() {
		var sources []int
		for _, name := range s.sources(f, g) {
			sources = append(sources, s.position(name))
		}
		slots = append(slots, slot{g.label, sources, sources[len(sources)-len(g.columns):]})
	}
	return slots
}

// filled reports whether a row of the sheet gives the fact a row for this group.
func (s slot) filled(values []string) bool {
	return len(s.values) == 0 || slices.ContainsFunc(s.values, func(i int) bool { return values[i] != "" })
}
