package status

import "github.com/weir/weir/jobs"

// Job is a job as an operator is shown it: without its request or response, and with its attempts.
type Job struct {
	jobs.Job
	Route     string        `json:"route,omitempty"`
	Retryable bool          `json:"retryable"`          // it ended unanswered, and its request is still kept
	RetryID   string        `json:"retry_id,omitempty"` // of the job that retries it, once there is one
	Timeline  jobs.Timeline `json:"timeline,omitempty"` // oldest first; not in a list
}

// JobPage is part of a list of jobs: those that have not ended, oldest first, and then the ended ones,
// newest first.
type JobPage struct {
	Object  string `json:"object"`
	Data    []Job  `json:"data"`
	HasMore bool   `json:"has_more"`
	Next    string `json:"next,omitempty"` // the `after` of the next page
}
