package bench

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/millrace-etl/millrace/dev/rig"
)

// raceWithAPast times the reporting commands of two projects that have run once,
// after it has given the second 100,000 more runs.
func raceWithAPast(b *testing.B, title, pipeline string, fresh, old *rig.Project) {
	old.Exec(`INSERT INTO millrace.runs SELECT i, project, pipeline, i, i, workflow, input, fingerprint, status,
		queued_at - i * interval '1 minute', started_at, ended_at, result FROM millrace.runs, generate_series(1, 100000) i; ANALYZE`)
	for _, command := range [][]string{{"status"}, {"runs", pipeline}, {"rejects", pipeline}, {"plan", pipeline}, {"verify", pipeline, "--worker"}} {
		entrant := func(name string, p *rig.Project) Entrant {
			return Entrant{name, func() Lap {
				out := p.Command(command...)
				require.Contains(b, []int{0, 3}, out.Code, out.Stderr)
				return Of(out)
			}}
		}
		Race(title+": "+command[0], entrant("After one run", fresh), entrant("After 100,000 runs", old))
	}
}
