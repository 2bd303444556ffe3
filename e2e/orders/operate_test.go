package orders

import (
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.mongodb.org/mongo-driver/v2/bson"
	"go.temporal.io/sdk/client"

	"github.com/millrace-etl/millrace/dev/rig"
	"github.com/millrace-etl/millrace/internal/config"
	"github.com/millrace-etl/millrace/internal/job"
	"github.com/millrace-etl/millrace/internal/orderfeed"
	"github.com/millrace-etl/millrace/internal/state"
	"github.com/millrace-etl/millrace/starter"
	"github.com/millrace-etl/millrace/workflows"
)

func TestOneWorkerAQueueCompletesARunWithOnlyItsOwnSecrets(t *testing.T) {
	f := newFeed(t, toRedshift)
	orders := f.seed(10, ago(time.Minute))
	workerFor := func(queue string, without ...string) {
		p := &rig.Project{T: t, Dir: t.TempDir(), Env: maps.Clone(f.Env)}
		p.Env["TMPDIR"] = p.Dir
		for _, variable := range without {
			delete(p.Env, variable)
		}
		config, err := os.ReadFile(f.Dir + "/millrace.yaml")
		require.NoError(t, err)
		p.Write("millrace.yaml", string(config))
		if queue == "control" {
			p.Write("tables.json", rig.File(t, "examples/orders.tables.json"))
		}
		p.Worker("--queues", queue)
	}
	workerFor("control", "ORDER_DB_URL", "WAREHOUSE_URL")
	workerFor("load", "ORDER_DB_URL")
	run := f.Start("run", "feed")
	run.AwaitLog("no worker polls " + f.Name + ".extract")
	workerFor("extract", "WAREHOUSE_URL")

	out := run.Wait()
	require.Zero(t, out.Code)
	require.Regexp(t, `10 read, 10 delivered(.|\n)*`+os.Getenv("TEMPORAL_UI_URL")+`/namespaces/default/workflows/`+f.Name+`\.feed\.`, out.Stdout)
	f.expect(orders...)
}

func TestAFaultInTheSetupFailsAtOnceAndShowsNoSecret(t *testing.T) {
	const secret = "hunter2-s3cret"
	password := regexp.MustCompile(`://([^:@]*:[^@]*@)?`)
	withSecret := func(variable string) func(*feed) {
		return func(f *feed) { f.Env[variable] = password.ReplaceAllString(f.Env[variable], "://postgres:"+secret+"@") }
	}
	t.Parallel()
	for name, c := range map[string]struct {
		spoil func(*feed)
		code  int
		says  string
	}{
		"unknown key":        {func(f *feed) { f.configure("overlab: 5m") }, 2, `millrace.yaml line 13: unknown key "overlab"`},
		"bad table schema":   {func(f *feed) { f.edit("integer", "int4") }, 2, `type "int4" is not one of`},
		"unset variable":     {func(f *feed) { delete(f.Env, "ORDER_DB_URL") }, 1, "line 5: the environment variable ORDER_DB_URL is not set"},
		"malformed url":      {func(f *feed) { f.Env["WAREHOUSE_URL"] = "postgres://u:" + secret + "/x@h:p" }, 1, "connection warehouse: url: not a valid"},
		"warehouse password": {withSecret("WAREHOUSE_URL"), 1, "connection warehouse: FATAL: password authentication failed"},
		"state password":     {withSecret("DB_URL"), 1, "connection db: FATAL: password authentication failed"},
		"MongoDB password":   {withSecret("ORDER_DB_URL"), 1, "connection mongo: authentication failed"},
		"AWS secret":         {func(f *feed) { f.Env["AWS_SECRET_ACCESS_KEY"] = secret }, 1, "check the AWS credentials"},
		"missing bucket":     {func(f *feed) { f.Env["BUCKET"] = "no-such-bucket" }, 1, "the bucket no-such-bucket does not exist"},
		"missing collection": {func(f *feed) { require.NoError(f.t, f.orders.Drop(f.t.Context())) }, 1, "has no collection orders"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFeed(t, toPostgres)
			c.spoil(f)
			run, check := f.Command("run", "feed", "--worker"), f.Command("check")
			require.Equal(t, c.code, run.Code)
			require.Contains(t, run.Stderr, c.says)
			require.NotContains(t, run.Stderr, "being retried")
			require.NotZero(t, check.Code)
			require.Contains(t, check.Stdout+check.Stderr, c.says)
			f.RequireNoLeak(secret)
		})
	}
}

func TestANameTypedIntoTheUIIsACompleteRunWhoseHistoryHoldsNoData(t *testing.T) {
	f := newFeed(t, toPostgres)
	f.Worker()
	orders := f.seed(10, ago(time.Minute))
	f.update(orders[0].OrderID, bson.M{"$set": bson.M{"totals.tax": "Kowalski"}})
	started, err := f.Temporal().ExecuteWorkflow(t.Context(), client.StartWorkflowOptions{TaskQueue: f.Name + ".control"},
		"mongo-warehouse", json.RawMessage(`{"pipeline": "feed"}`))
	require.NoError(t, err)
	require.Equal(t, job.WithRejects, f.Follow(starter.Execution{WorkflowID: started.GetID()}).Status)

	history := f.HistoryText(started.GetID())
	require.Contains(t, history, "orders, slice 1 of 1")
	require.NotContains(t, history, config.Passwords(f.Env["DB_URL"])[0]+"@")
	for _, o := range orders {
		require.NotContains(t, history, o.User.LastName)
		require.NotContains(t, history, o.OrderID)
	}
	answer, err := f.Temporal().QueryWorkflow(t.Context(), started.GetID(), "", workflows.ProgressQuery)
	require.NoError(t, err)
	var progress job.Progress
	require.NoError(t, answer.Get(&progress))
	require.Equal(t, job.Progress{Step: "RecordOutcome", Summary: "completed_with_rejects", Records: 10, Expected: 10}, progress)
}

func TestPlanAndCheckChangeNothing(t *testing.T) {
	f := newFeed(t, toRedshift)
	f.seed(12, ago(time.Minute))
	require.NoError(t, f.orders.Indexes().DropAll(t.Context()))
	var plan orderfeed.Preview
	f.JSON(&plan, 0, "plan", "feed")
	require.EqualValues(t, 12, plan.Estimate)
	require.Equal(t, 24*time.Hour, plan.To.Sub(plan.From))
	text := f.Command("plan", "feed").Stdout
	require.Contains(t, text, `CREATE TABLE "dash"."ordersummary"`)
	require.Contains(t, text, "IAM_ROLE default FORMAT AS CSV MANIFEST")

	check := f.Command("check")
	require.Zero(t, check.Code, check.Stdout)
	require.Contains(t, check.Stdout, `getCollection("orders").createIndex({"updatedTime": 1})`)
	require.Equal(t, []string{"0|0|NULL"}, f.Rows(`SELECT (SELECT count(*) FROM millrace.runs), (SELECT count(*) FROM millrace.watermarks), to_regnamespace('dash')`))
	require.Empty(t, f.Keys(""))
}

func (f *feed) schedule(args ...string) (lines []string) {
	var changes []starter.Change
	f.JSON(&changes, 0, append([]string{"schedule"}, args...)...)
	for _, c := range changes {
		lines = append(lines, strings.TrimPrefix(c.ID, f.Name+".")+" "+c.Action)
	}
	return lines
}

// unschedule removes all schedules, once Temporal's listing shows them.
func (f *feed) unschedule(ids ...string) {
	f.configure()
	f.Await("the schedules to go", func() bool {
		f.schedule("apply")
		return !slices.ContainsFunc(ids, func(id string) bool {
			s, err := f.Temporal().Schedule(f.t.Context(), f.Name+"."+id)
			return s != nil || err != nil
		})
	})
}

func TestSchedulesFollowTheConfiguration(t *testing.T) {
	f := newFeed(t, toPostgres)
	foreign, err := f.Temporal().ScheduleClient().Create(t.Context(), client.ScheduleOptions{
		ID: f.Name + ".by-hand", Action: &client.ScheduleWorkflowAction{Workflow: "other", TaskQueue: "other"},
	})
	require.NoError(t, err)
	f.configure(`schedule: "30 2 1 1 *"`, `verify_schedule: "0 3 * * 7"`, "time_zone: Asia/Kolkata")
	require.Equal(t, []string{"feed created", "feed.verify created"}, f.schedule("apply"))
	require.Equal(t, []string{"feed unchanged", "feed.verify unchanged"}, f.schedule("apply"))
	var listed []starter.Schedule
	f.JSON(&listed, 0, "schedule", "list")
	require.Equal(t, "12-31 21:00", listed[0].Next.UTC().Format("01-02 15:04"))

	f.schedule("pause", "feed")
	f.configure("schedule: every 12h", `verify_schedule: "0 3 * * 7"`, "time_zone: Asia/Kolkata")
	require.Equal(t, []string{"feed updated", "feed.verify unchanged"}, f.schedule("apply"))
	require.Contains(t, f.Command("status").Stdout, "paused")

	f.Worker()
	f.schedule("resume", "feed")
	require.Equal(t, []string{"feed triggered"}, f.schedule("trigger", "feed"))
	f.Await("the triggered run", func() bool { return strings.Contains(f.Command("runs", "feed").Stdout, "nothing_to_do") })
	f.unschedule("feed", "feed.verify")
	require.NoError(t, foreign.Delete(t.Context()), "it was left alone")
}

func TestAScheduleFiresRunsAndOneCatchesUpAfterDowntime(t *testing.T) {
	f := newFeed(t, toLake)
	orders := f.seed(5, ago(time.Minute))
	f.configure("schedule: every 1s", "verify_schedule: every 3s")
	f.schedule("apply")
	defer f.unschedule("feed", "feed.verify")
	handle := f.Temporal().ScheduleClient().GetHandle(t.Context(), f.Name+".feed")
	f.Await("firings to be skipped while no worker is up", func() bool {
		d, err := handle.Describe(t.Context())
		require.NoError(t, err)
		require.LessOrEqual(t, d.Info.NumActions, 1)
		return d.Info.NumActionsSkippedOverlap >= 3
	})
	status := f.Command("status")
	require.Equal(t, 3, status.Code)
	require.Contains(t, status.Stdout, "OVERDUE")

	f.Worker()
	f.Await("a run and a verification", func() bool {
		var runs []state.Record
		f.JSON(&runs, 0, "runs", "feed")
		return slices.ContainsFunc(runs, func(r state.Record) bool { return r.Workflow == "mongo-lake-verify" && r.Result.Read == 5 })
	})
	f.expect(orders...)
}

func TestABackfillLetsOthersInBetweenItsPiecesAndResumes(t *testing.T) {
	f := newFeed(t, toLake)
	f.configure("slice_size: 2", "piece_slices: 2")
	f.run(0, 0, 0, "--worker")
	orders := f.seed(16, time.Date(2024, 6, 1, 0, 0, 0, 0, time.UTC))
	_, trap := f.trappedWorker(1, func(r *http.Request) bool {
		return uploadsPart(r) && f.Rows(`SELECT count(*) FROM millrace.runs WHERE status = 'completed'`)[0] == "2"
	})
	window := []string{"--from", "2022-01-01", "--to", "2025-01-01"}
	backfill := f.detach(window...)
	<-trap.sprung
	require.NoError(t, f.Temporal().TerminateWorkflow(t.Context(), backfill.WorkflowID, "", "test"))
	f.expect(orders[:8]...)

	// The same command goes on at the third piece, and another run queues up behind that.
	backfill = f.detach(window...)
	f.Await("its turn", func() bool { return len(f.Rows(`SELECT FROM millrace.runs WHERE status = 'terminated'`)) == 1 })
	other := f.detach()
	f.Await("the other run", func() bool { return len(f.Rows(`SELECT FROM millrace.runs WHERE status = 'waiting'`)) == 1 })
	trap.lift()
	require.Equal(t, "8 read, 8 delivered, 0 unchanged, 0 rejected", f.Follow(backfill).Counts())
	require.Equal(t, []string{backfill.WorkflowID, other.WorkflowID, backfill.WorkflowID},
		f.Rows(`SELECT workflow_id FROM millrace.runs ORDER BY started_at DESC LIMIT 3`))
	f.expect(orders...)
	f.Record("orders-piece", backfill.WorkflowID)
}

func TestAWorkerServesHealthAndMetricsAndDrains(t *testing.T) {
	f := newFeed(t, toPostgres)
	orders := f.seed(10, ago(time.Minute))
	f.update(orders[0].OrderID, bson.M{"$set": bson.M{"storeId": bson.A{}}})
	f.run(9, 0, 1, "--worker")
	f.Exec(`UPDATE millrace.runs SET queued_at = queued_at - interval '91 days'`)
	f.touch(orders[1:3], "new")
	worker := f.Worker()
	f.run(2, 7, 1)
	require.Len(t, f.Rows(`SELECT FROM millrace.runs`), 1, "the old run has left the history")
	get := func(path string) string {
		reply, err := http.Get("http://" + regexp.MustCompile(`"listen":"(.*?)"`).FindStringSubmatch(worker.Log())[1] + path)
		require.NoError(t, err)
		defer reply.Body.Close()
		body, err := io.ReadAll(reply.Body)
		require.NoError(t, err)
		return string(body)
	}
	require.Equal(t, "ok\n", get("/healthz"))
	metrics := get("/metrics")
	for _, line := range []string{
		`millrace_rows_total{pipeline="feed",table="ordersummary"} 2`, `millrace_open_rejects{pipeline="feed"} 1`, `millrace_failing{pipeline="feed"} 0`,
		`millrace_step_duration_seconds_count{outcome="ok",step="CopyToWarehouse"} 1`, `millrace_last_success_timestamp_seconds{pipeline="feed"} 1.`,
	} {
		require.Contains(t, metrics, line)
	}
	for _, name := range regexp.MustCompile(`millrace_[a-z_]+`).FindAllString(rig.File(t, "examples/alerts.yaml"), -1) {
		require.Contains(t, metrics, name)
	}

	f.touch(orders[3:4], "new")
	release := f.lock("dash.millrace_loads", "SHARE")
	f.detach()
	f.awaitBlocked("1")
	worker.Signal(syscall.SIGTERM)
	worker.AwaitLog("draining")
	release()
	require.Zero(t, worker.Wait().Code)
	f.expect(orders[1:]...)
}

func TestInitWritesAValidStarterAndOverwritesNothing(t *testing.T) {
	t.Parallel()
	p := rig.New(t)
	for _, kind := range []string{"mongo-warehouse", "mongo-lake"} {
		p.Dir = t.TempDir()
		require.Zero(t, p.Command("init", kind).Code)
		require.Equal(t, rig.File(t, "examples/orders.tables.json"), readFile(t, p.Dir+"/orders.tables.json"))
		p.Write("orders.tables.json", "mine")
		require.Equal(t, 2, p.Command("init", kind).Code)
		require.Zero(t, p.Command("init", kind, "--config", "second.yaml").Code)
		require.Equal(t, "mine", readFile(t, p.Dir+"/orders.tables.json"))
	}
	require.Equal(t, 2, p.Command("run").Code)
	require.Equal(t, 2, p.Command("run", "report-athena", "--from", "yesterday").Code)
	require.Contains(t, p.Command("__complete", "run", "").Stdout, "report-athena")
	require.Contains(t, p.Command("--version").Stdout, "millrace version")
}

func readFile(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(text)
}
