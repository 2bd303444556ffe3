package chaos

import (
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/millrace-etl/millrace/dev/stack"
	"github.com/millrace-etl/millrace/starter"
)

type fault struct {
	name   string
	strike func(*storm)
	// ownRuns is set if the fault starts the runs that it strikes.
	ownRuns bool
}

var (
	kill      = fault{name: "kill", strike: (*storm).kill}
	freeze    = fault{name: "freeze", strike: (*storm).freeze}
	cut       = fault{name: "cut", strike: func(s *storm) { s.swallow("upstream") }}
	lostReply = fault{name: "lost-reply", strike: func(s *storm) { s.swallow("downstream") }}
	reset     = fault{name: "reset", strike: (*storm).reset}
	overtake  = fault{name: "overtake", strike: (*storm).overtake, ownRuns: true}
	// The run may have ended a moment ago, so these two may miss.
	cancel    = fault{name: "cancel", strike: func(s *storm) { _ = s.Temporal().CancelWorkflow(s.T.Context(), s.open[0], "") }}
	terminate = fault{name: "terminate", strike: func(s *storm) { _ = s.Temporal().TerminateWorkflow(s.T.Context(), s.open[0], "", "crash suite") }}
)

func quickDeck() []fault {
	return []fault{kill, freeze, cut, lostReply, reset, cancel, terminate, overtake}
}

func fullDeck(n int) []fault {
	var deck []fault
	for _, server := range slices.Repeat([]string{"temporal", "postgres", "mongo"}, (n+99)/100) {
		deck = append(deck, fault{name: "restart-" + server, strike: func(s *storm) { s.restart(server) }})
	}
	for len(deck) < n {
		deck = append(deck, append(quickDeck(), kill, lostReply, reset)...)
	}
	return deck[:n]
}

func (s *storm) kill() {
	s.worker().Stop(syscall.SIGKILL)
	s.hire()
}

// freeze stops the worker for longer than its steps' timeout. Another takes
// over, and newer runs may finish before the stale attempts wake.
func (s *storm) freeze() {
	s.thaw()
	s.frozen, s.thawAt = s.worker(), time.Now().Add(time.Duration(4+s.random.IntN(5))*time.Second)
	s.frozen.Signal(syscall.SIGSTOP)
	s.hire()
}

// thaw lets the frozen worker's attempts run to their end.
func (s *storm) thaw() {
	if s.frozen != nil {
		time.Sleep(time.Until(s.thawAt))
		s.frozen.Signal(syscall.SIGCONT)
		s.frozen.Stop(syscall.SIGTERM)
		s.frozen = nil
	}
}

func (s *storm) swallow(stream string) {
	s.proxies[s.random.IntN(len(s.proxies))].swallow(stream, time.Duration(100+s.random.IntN(400))*time.Millisecond)
}

// reset takes one of the last few runs, open or not, back to a random step.
func (s *storm) reset() {
	s.undisturbed(func() {
		for _, run := range slices.Backward(s.past[:len(s.past)-s.random.IntN(min(len(s.past), 4))]) {
			if steps := s.Steps(run); len(steps) > 0 {
				s.open = append(s.open, s.resetTo(run, steps).WorkflowID)
				return
			}
		}
	})
}

// resetTo resets a run to one of the steps.
func (s *storm) resetTo(run starter.Execution, steps []starter.Step) starter.Execution {
	again, err := s.Temporal().Reset(s.T.Context(), run, steps[s.random.IntN(len(steps))])
	require.NoError(s.T, err)
	return again
}

func (s *storm) restart(server string) {
	defer s.lock(syscall.LOCK_EX).Close()
	require.NoError(s.T, stack.Restart(s.T.Context(), server))
}

// undisturbed keeps crash tests, in any process, from restarting a server under
// the test's own calls.
func (s *storm) undisturbed(work func()) {
	defer s.lock(syscall.LOCK_SH).Close()
	s.DB.Reset() // any of its connections may be from before a restart
	work()
}

func (s *storm) lock(how int) *os.File {
	file, err := os.OpenFile(filepath.Join(os.TempDir(), "millrace-crash-"+os.Getenv("TEMPORAL_ADDRESS")+".lock"), os.O_CREATE|os.O_RDONLY, 0o644)
	require.NoError(s.T, err)
	require.NoError(s.T, syscall.Flock(int(file.Fd()), how))
	return file
}
