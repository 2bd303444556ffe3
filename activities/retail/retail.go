// Package retail holds the steps of the kind aggregate.
//
// The SQL of a wide table is too long for a workflow's history. So the steps
// pass on its digest, and each generates it again from the database.
package retail

import (
	"context"
	"errors"
	"fmt"
	"reflect"

	"github.com/millrace-etl/millrace/internal/aggregate"
	"github.com/millrace-etl/millrace/internal/connect"
	"github.com/millrace-etl/millrace/internal/fault"
	"github.com/millrace-etl/millrace/internal/job"
	"github.com/millrace-etl/millrace/internal/postgres"
	"github.com/millrace-etl/millrace/internal/rollup"
)

// Task is a run of the kind.
type Task = job.Task[aggregate.Settings]

// Activities are the steps.
type Activities struct{ Pool *connect.Pool }

// errEdited has a fresh run start over, as when a run is retried after its
// configuration was mended.
var errEdited = fmt.Errorf("the configuration or a table has changed: %w", fault.ErrSuperseded)

func open(ctx context.Context, pool *connect.Pool, task Task) (rollup.Mart, error) {
	db, err := connect.Get[*postgres.DB](ctx, pool, task.Settings.Connection)
	return rollup.Mart{DB: db, Settings: task.Settings}, err
}

// read inspects the tables of one target, or with "" of all.
func read(ctx context.Context, pool *connect.Pool, task Task, target string) (rollup.Mart, rollup.Snapshot, error) {
	m, err := open(ctx, pool, task)
	if err != nil {
		return m, rollup.Snapshot{}, err
	}
	snapshot, err := m.Read(ctx, target)
	return m, snapshot, err
}

// ReadAggregateConfig creates the control tables on the first run, and lists the
// targets to work, in dependency order.
func (a *Activities) ReadAggregateConfig(ctx context.Context, task Task) ([]aggregate.Target, error) {
	m, err := open(ctx, a.Pool, task)
	if err != nil {
		return nil, err
	}
	rows, err := m.Prepare(ctx)
	if err != nil {
		return nil, err
	}
	return aggregate.Targets(rows, aggregate.RequestOf(task))
}

// Worklist is the targets of a run.
type Worklist struct {
	Task
	Targets []aggregate.Target `json:"targets"`
}

// InspectAggregateTables checks every target's rules against its tables before
// any runs, and leaves a .err file for each that fails. It returns warnings.
func (a *Activities) InspectAggregateTables(ctx context.Context, in Worklist) ([]string, error) {
	m, snapshot, err := read(ctx, a.Pool, in.Task, "")
	if err != nil {
		return nil, err
	}
	request := aggregate.RequestOf(in.Task)
	if targets, _ := aggregate.Targets(snapshot.Rows, request); !reflect.DeepEqual(targets, in.Targets) {
		return nil, errEdited
	}
	if err := reachOutput(ctx, a.Pool, in.Task); err != nil {
		return nil, err
	}
	var faults []error
	for _, target := range in.Targets {
		if _, failure := snapshot.Script(target.Name, request); failure != nil {
			status := Status{Work: Work{Task: in.Task, Target: target.Name}, Error: failure.Error()}
			if err := a.record(ctx, m, snapshot, status); err != nil {
				return nil, err
			}
			faults = append(faults, failure)
		}
	}
	if len(faults) > 0 {
		return nil, errors.Join(faults...)
	}
	return m.StrayParams(ctx, snapshot)
}

// Work is one target of a run.
type Work struct {
	Task
	Target string `json:"target"`
	// Digest is that of the SQL, once it is generated.
	Digest string `json:"digest,omitempty"`
}

// Generated describes a target's SQL.
type Generated struct {
	Digest   string           `json:"digest"`
	Warnings []rollup.Message `json:"warnings,omitempty"`
}

// GenerateAggregateSQL settles the SQL that the later steps file and execute.
func (a *Activities) GenerateAggregateSQL(ctx context.Context, in Work) (Generated, error) {
	_, _, script, err := a.generate(ctx, in)
	return Generated{script.Digest(), warningsOf(script)}, err
}

func warningsOf(script aggregate.Script) (messages []rollup.Message) {
	for _, warning := range script.Warnings {
		messages = append(messages, rollup.Message{Level: "warning", Text: warning})
	}
	return messages
}

func (a *Activities) generate(ctx context.Context, in Work) (m rollup.Mart, snapshot rollup.Snapshot, script aggregate.Script, err error) {
	if m, snapshot, err = read(ctx, a.Pool, in.Task, in.Target); err != nil {
		return m, snapshot, script, err
	}
	script, err = snapshot.Script(in.Target, aggregate.RequestOf(in.Task))
	if in.Digest != "" && (err != nil || script.Digest() != in.Digest) {
		err = errEdited
	}
	return m, snapshot, script, err
}

// ExecuteAggregateSQL applies the batch, or the reclassification, in one transaction.
func (a *Activities) ExecuteAggregateSQL(ctx context.Context, in Work) (rollup.Outcome, error) {
	m, snapshot, script, err := a.generate(ctx, in)
	if err != nil {
		return rollup.Outcome{}, err
	}
	return m.Execute(ctx, snapshot, script, in.Run.ID, func() error { return a.fence(ctx, in.Run) })
}

// fence fails unless the run still holds the pipeline's turn.
func (a *Activities) fence(ctx context.Context, run job.Run) error {
	store, err := a.Pool.State(ctx)
	if err != nil {
		return err
	}
	return store.Commit(ctx, run)
}
