package rig

import (
	"net/url"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/millrace-etl/millrace/starter"
)

// RequireNoLeak fails if a secret, plain or percent-encoded, is in anything that
// the project has left so far: what its commands and workers printed, the
// histories of its runs, the state's tables and the bucket's objects as stored.
func (p *Project) RequireNoLeak(secrets ...string) {
	p.T.Helper()
	for place, text := range p.traces() {
		for _, secret := range secrets {
			for _, spelling := range []string{secret, url.QueryEscape(secret), url.PathEscape(secret)} {
				if at := strings.Index(text, spelling); at >= 0 {
					require.Failf(p.T, "a secret has leaked", "%s has %q", place, text[max(0, at-200):at+len(spelling)])
				}
			}
		}
	}
}

func (p *Project) traces() map[string]string {
	traces := map[string]string{}
	p.started.Range(func(key, _ any) bool {
		proc, _ := key.(*Process)
		traces["the output of "+strings.Join(proc.cmd.Args[1:], " ")] += proc.stdout.String() + proc.Log()
		return true
	})
	for _, table := range p.Rows(`SELECT tablename FROM pg_tables WHERE schemaname = 'millrace'`) {
		traces["the table "+table] = strings.Join(p.Rows("SELECT * FROM millrace."+table), "\n")
	}
	runs := p.executions("")
	if _, ok := traces["the table runs"]; ok { // Temporal's list lags behind
		for _, row := range p.Rows(`SELECT workflow_id, execution_id FROM millrace.runs`) {
			workflowID, runID, _ := strings.Cut(row, "|")
			runs = append(runs, starter.Execution{WorkflowID: workflowID, RunID: runID})
		}
	}
	for _, run := range runs {
		traces["the history of "+run.WorkflowID+" "+run.RunID] = p.historyText(run)
	}
	if p.s3 != nil {
		for _, key := range p.Keys("") {
			traces["the object "+key] = key + p.Object(key)
		}
	}
	return traces
}
