package workers

import (
	"github.com/millrace-etl/millrace/activities/retail"
	"github.com/millrace-etl/millrace/internal/aggregate"
	"github.com/millrace-etl/millrace/internal/connect"
	"github.com/millrace-etl/millrace/internal/job"
	"github.com/millrace-etl/millrace/workflows"
)

func init() {
	register(registration[aggregate.Settings]{
		name:       "aggregate",
		defaults:   func() aggregate.Settings { return aggregate.Settings{Mode: "B"} },
		flags:      []string{"table", "mode", "batch", "redo", "reclass", "force", "allow-deletes", "output", "repair"},
		run:        workflows.Aggregate,
		verify:     workflows.VerifyAggregate,
		activities: func(pool *connect.Pool) any { return &retail.Activities{Pool: pool} },
		inspector:  func(pool *connect.Pool) job.Inspector[aggregate.Settings] { return retail.Inspector{Pool: pool} },
	})
}
