package front

import (
	"context"
	"encoding/json"
	"time"

	"github.com/weir/weir/jobs"
)

// Whole is Get, decoded, with the response whatever its size.
func (f *Front) Whole(ctx context.Context, tenant, id string, hold time.Duration) (jobs.Job, *jobs.Error) {
	var job jobs.Job
	view, refusal := f.Get(ctx, tenant, id, hold)
	if refusal != nil {
		return job, refusal
	}
	if err := json.Unmarshal(view.JSON, &job); err != nil {
		return job, f.storeError(ctx, err)
	}
	if job.ResponseURL != "" {
		job.Response, refusal = f.Response(ctx, tenant, id)
	}
	return job, refusal
}
