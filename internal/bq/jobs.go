package bq

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"regexp"
	"strings"
	"time"

	"cloud.google.com/go/bigquery"
	"github.com/dustin/go-humanize"
	"github.com/sethvargo/go-retry"
	"google.golang.org/api/googleapi"
	"google.golang.org/api/iterator"
)

// Bytes is a cap on the bytes billed for a query, typed as 10GB or 500MiB.
type Bytes string

// Check refuses a cap under which no query can run.
func (b Bytes) Check() error {
	if b.Count() < 10<<20 {
		return fmt.Errorf("%q is not a size of at least 10MiB, such as 10GB", b)
	}
	return nil
}

// Count returns the number of bytes, or 0 for a size that cannot be read.
func (b Bytes) Count() int64 {
	n, _ := humanize.ParseBytes(string(b))
	return int64(n)
}

// Query is a statement or a script in GoogleSQL.
type Query struct {
	SQL        string
	Parameters []bigquery.QueryParameter
	MaxBytes   Bytes
}

func (c *Client) prepare(q Query) *bigquery.Query {
	query := c.api.Query(q.SQL)
	query.Parameters, query.MaxBytesBilled = q.Parameters, q.MaxBytes.Count()
	return query
}

// Estimate validates a query, free of charge, and returns the bytes that it would scan.
func (c *Client) Estimate(ctx context.Context, q Query) (int64, error) {
	query := c.prepare(q)
	query.DryRun, query.MaxBytesBilled = true, 0
	job, err := call(ctx, query.Run)
	if err != nil {
		return 0, err
	}
	return job.LastStatus().Statistics.TotalBytesProcessed, nil
}

// Query runs a query once for its ID, and waits for its end.
func (c *Client) Query(ctx context.Context, id JobID, q Query) (*Job, error) {
	if err := q.MaxBytes.Check(); err != nil {
		return nil, fmt.Errorf("cap on bytes billed: %w", err)
	}
	query := c.prepare(q)
	return c.once(ctx, id, func(id string) (*bigquery.Job, error) {
		query.JobID = id
		return call(ctx, query.Run)
	})
}

// Load appends a file to a table that exists.
type Load struct {
	Table Table
	// Format is bigquery.JSON, one object a line, or bigquery.CSV, with no header
	// and with the table's columns in their order.
	Format bigquery.DataFormat
	// URI is a gs:// object. Without one, Write produces the file. It is not called
	// when the job has run already, and an error from it starts no job.
	URI   string
	Write func(io.Writer) error
}

// Load runs a load once for its ID, and returns the number of rows loaded.
func (c *Client) Load(ctx context.Context, id JobID, l Load) (int64, error) {
	file := bigquery.FileConfig{SourceFormat: l.Format}
	if l.Format == bigquery.CSV {
		file.AllowQuotedNewlines, file.PreserveASCIIControlCharacters = true, true
	}
	loader := func(id string, source bigquery.LoadSource) *bigquery.Loader {
		loader := c.table(l.Table).LoaderFrom(source)
		loader.JobID, loader.CreateDisposition, loader.WriteDisposition = id, bigquery.CreateNever, bigquery.WriteAppend
		loader.MediaOptions = []googleapi.MediaOption{googleapi.ChunkSize(8 << 20)}
		return loader
	}
	job, err := c.once(ctx, id, func(id string) (*bigquery.Job, error) {
		if l.URI != "" {
			return call(ctx, loader(id, &bigquery.GCSReference{URIs: []string{l.URI}, FileConfig: file}).Run)
		}
		return upload(l.Write, func(content io.Reader) (*bigquery.Job, error) {
			source := bigquery.NewReaderSource(content)
			source.FileConfig = file
			return loader(id, source).Run(ctx)
		})
	})
	if err != nil {
		return 0, err
	}
	statistics, ok := job.api.LastStatus().Statistics.Details.(*bigquery.LoadStatistics)
	if !ok {
		return 0, fmt.Errorf("BigQuery job %s reports no row count", job.api.ID())
	}
	return statistics.OutputRows, nil
}

// upload pipes what write produces into send, and returns once both have ended.
func upload(write func(io.Writer) error, send func(io.Reader) (*bigquery.Job, error)) (*bigquery.Job, error) {
	reader, writer := io.Pipe()
	written := make(chan error, 1)
	go func() {
		err := write(writer)
		if err != nil {
			// The library would take a bare end-of-file error for the end of the data.
			writer.CloseWithError(errors.New("the file to load broke off"))
		}
		writer.Close()
		written <- err
	}()
	job, err := send(reader)
	reader.Close()
	if cause := <-written; cause != nil && !errors.Is(cause, io.ErrClosedPipe) {
		return nil, cause
	}
	return job, Classify(err)
}

// JobID names a piece of work, which may take several jobs if some fail.
type JobID string

var notInID = regexp.MustCompile(`[^\w-]`)

// ID joins parts that are the same on every retry, such as a run's ID and a step.
func ID(parts ...string) JobID {
	return JobID(notInID.ReplaceAllString("millrace_"+strings.Join(parts, "_"), "_"))
}

// once walks the jobs <id>_1, <id>_2... and starts one only when BigQuery has
// confirmed the failure of all before it. So however many attempts run, at once
// or in turn, at most one job succeeds, and all of them return it. A call ends
// with the first job that it started itself.
func (c *Client) once(ctx context.Context, id JobID, start func(id string) (*bigquery.Job, error)) (*Job, error) {
	for n := 1; ; n++ {
		name := fmt.Sprintf("%s_%d", id, n)
		find := func(ctx context.Context) (*bigquery.Job, error) { return c.api.JobFromID(ctx, name) }
		job, err := call(ctx, find)
		own := NotFound(err)
		if own {
			if job, err = start(name); exists(err) {
				own = false
				job, err = call(ctx, find)
			}
		}
		if err == nil {
			err = await(ctx, job)
		}
		if err != nil {
			return nil, err
		}
		if failure := job.LastStatus().Err(); failure == nil {
			return &Job{job}, nil
		} else if own {
			return nil, jobFailure(name, failure)
		}
	}
}

// await stands in for Job.Wait, which polls for ever where a query has failed
// with a backend error.
func await(ctx context.Context, job *bigquery.Job) error {
	if job.LastStatus().Done() {
		return nil
	}
	// A pause is an eighth of the time waited so far, which bounds what polling adds.
	began := time.Now()
	pauses := func(uint64) (time.Duration, bool) { return 5*time.Millisecond + time.Since(began)/8, false }
	return retry.Do(ctx, retry.WithCappedDuration(time.Second, pauses), func(ctx context.Context) error {
		status, err := call(ctx, job.Status)
		if err == nil && !status.Done() {
			return retry.RetryableError(fmt.Errorf("BigQuery job %s is still running", job.ID()))
		}
		return err
	})
}

// Job is a job that has succeeded.
type Job struct{ api *bigquery.Job }

// BytesBilled returns what a query cost.
func (j *Job) BytesBilled() int64 {
	statistics, _ := j.api.LastStatus().Statistics.Details.(*bigquery.QueryStatistics)
	return cmp.Or(statistics, new(bigquery.QueryStatistics)).TotalBytesBilled
}

// Rows yields a query's result from a row on, a page at a time. BigQuery keeps
// a result for about a day; after that the error is NotFound.
func (j *Job) Rows(ctx context.Context, from uint64) iter.Seq2[[]bigquery.Value, error] {
	return func(yield func([]bigquery.Value, error) bool) {
		rows, err := j.api.Read(ctx)
		if err != nil {
			yield(nil, Classify(err))
			return
		}
		rows.StartIndex = from
		each(rows)(yield)
	}
}

// pageRows bounds the memory for a page, of which the library holds two copies.
const pageRows = 10_000

func each(rows *bigquery.RowIterator) iter.Seq2[[]bigquery.Value, error] {
	rows.PageInfo().MaxSize = pageRows
	return func(yield func([]bigquery.Value, error) bool) {
		for {
			var row []bigquery.Value
			err := rows.Next(&row)
			if errors.Is(err, iterator.Done) || !yield(row, Classify(err)) || err != nil {
				return
			}
		}
	}
}
