package workers

import (
	steps "github.com/millrace-etl/millrace/activities/payments"
	"github.com/millrace-etl/millrace/internal/connect"
	"github.com/millrace-etl/millrace/internal/job"
	"github.com/millrace-etl/millrace/internal/payments"
	"github.com/millrace-etl/millrace/workflows"
)

func init() {
	register(registration[payments.Settings]{
		name: "payment-match", defaults: payments.Defaults, flags: []string{"repair"},
		run: workflows.PaymentMatch, verify: workflows.VerifyPaymentMatch,
		activities: func(pool *connect.Pool) any { return &steps.Activities{Pool: pool} },
		inspector:  func(pool *connect.Pool) job.Inspector[payments.Settings] { return steps.Inspector{Pool: pool} },
	})
}
