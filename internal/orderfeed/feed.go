package orderfeed

import (
	"context"

	"github.com/millrace-etl/millrace/internal/connect"
	"github.com/millrace-etl/millrace/internal/flatten"
	"github.com/millrace-etl/millrace/internal/job"
	"github.com/millrace-etl/millrace/internal/objects"
	"github.com/millrace-etl/millrace/internal/postgres"
	"github.com/millrace-etl/millrace/internal/source"
	"github.com/millrace-etl/millrace/internal/state"
	"github.com/millrace-etl/millrace/internal/warehouse"
)

// Task is what each step is given.
type Task = job.Task[Settings]

// Feed is one run of a pipeline. Each of its steps opens only the connections
// that it needs, besides the state.
type Feed struct {
	Settings
	run   job.Run
	input job.Input
	pool  *connect.Pool
	state *state.Store
}

// Open binds a task to a process's connections.
func Open(ctx context.Context, pool *connect.Pool, task Task) (*Feed, error) {
	store, err := pool.State(ctx)
	return &Feed{task.Settings, task.Run, task.Input, pool, store}, err
}

func (f *Feed) collection(ctx context.Context) (source.Collection, error) {
	db, err := connect.Get[*source.Database](ctx, f.pool, f.Source.Connection)
	if err != nil {
		return source.Collection{}, err
	}
	return db.Collection(f.Source.Collection, f.Source.Fields), nil
}

func (f *Feed) warehouse(ctx context.Context) (warehouse.Warehouse, error) {
	db, err := connect.Get[*postgres.DB](ctx, f.pool, f.Target.Connection)
	return warehouse.Warehouse{Layout: f.layout(f.pool.Config()), DB: db}, err
}

// bucket returns S3, once the output's bucket is known to exist.
func (f *Feed) bucket(ctx context.Context) (*objects.Store, error) {
	store, err := f.pool.S3()
	if err != nil {
		return nil, err
	}
	return store, store.Reach(ctx, f.Output)
}

func (f *Feed) dialect() flatten.Dialect {
	if f.Lake {
		return f.lake().Dialect()
	}
	return f.layout(f.pool.Config()).CSV(warehouse.NullMarker(f.run.ID))
}
