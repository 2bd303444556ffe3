package chaos

import (
	"math"
	"sync"
	"syscall"
	"time"

	"github.com/millrace-etl/millrace/starter"
)

const (
	// patience is how long a newer run may stand still before the stale attempt,
	// which then holds a lock, is woken.
	patience = 3 * time.Second
	// grace is how long a woken attempt has before the SDK gives up on its
	// heartbeat and cancels it.
	grace = time.Second
)

// overtake strands a run in the middle of a request to its target, and has a
// newer run deliver newer data. Then the stale attempt wakes, and last the old
// run is reset to a late step. The target is checked after each, with no run in
// between that could cover the damage.
func (s *storm) overtake() {
	old, request := s.strand()
	stale := s.worker()
	stale.Signal(syscall.SIGSTOP)
	s.temporal.swallow("upstream", 0) // or its polls would take the newer run's steps
	s.undisturbed(func() { _ = s.Temporal().TerminateWorkflow(s.T.Context(), old.WorkflowID, "", "crash suite") })
	s.hire()

	wake := sync.OnceFunc(func() {
		defer s.temporal.delay("upstream", grace)() // so that it does not learn of its end
		request.release()
		stale.Signal(syscall.SIGCONT)
		time.Sleep(grace)
		stale.Stop(syscall.SIGKILL)
	})
	blocked := time.AfterFunc(patience, wake)
	defer blocked.Stop()
	s.undisturbed(func() { s.Change(s.random) })
	count, newer, done := s.target.set(0), s.start(), 0
	s.Await("the newer run to end", func() bool {
		if now := s.stepsDone(); now > done {
			done = now
			blocked.Reset(patience)
		}
		return s.idle()
	})
	s.requests = count.seen.Load()
	if wake(); s.Outwait != nil {
		s.undisturbed(s.Outwait)
		newer = s.start()
	}
	s.checkAfter(newer)
	s.replay(old)
}

// replay resets a run to one of its last two steps.
func (s *storm) replay(run starter.Execution) {
	var steps []starter.Step
	s.undisturbed(func() {
		if steps = s.Steps(run); len(steps) > 0 { // the held request may have been an earlier run's
			run = s.resetTo(run, steps[max(0, len(steps)-2):])
		}
	})
	if len(steps) > 0 {
		s.checkAfter(run)
	}
}

// strand starts runs on a changed source until a random request of one is held back.
func (s *storm) strand() (starter.Execution, *snare) {
	s.drain()
	for {
		s.undisturbed(func() { s.Change(s.random) })
		nth := int64(math.MaxInt64) // the first run only counts
		if s.requests > 0 {
			nth = s.requests - s.random.Int64N(s.requests*3/4+1) // the first quarter writes nothing
		}
		request, run := s.target.set(nth), s.start()
		s.T.Cleanup(request.release)
		s.Await("a request to the target", func() bool { return request.sprung() || s.idle() })
		if request.sprung() {
			return run, request
		}
		s.requests = request.seen.Load()
	}
}
