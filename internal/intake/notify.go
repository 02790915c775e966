package intake

import (
	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/jobs"
	"github.com/weir/weir/notify"
)

// CheckNotify refuses targets that evidently cannot be told.
func CheckNotify(cfg *config.Config, to jobs.Notify) *jobs.Error {
	if cfg.Notify.Off && to != (jobs.Notify{}) {
		return jobs.Errorf(jobs.CodeInvalidRequest, "a run by itself sends no notifications; leave notify out, or run with --server")
	}
	if to.Webhook != "" {
		if err := cfg.Notify.Webhook.Guard.Check(to.Webhook); err != nil {
			return jobs.Errorf(jobs.CodeInvalidRequest, "the webhook cannot be used: %v", err)
		}
	}
	if to.Email != "" {
		if err := notify.CheckAddress(to.Email); err != nil {
			return jobs.Errorf(jobs.CodeInvalidRequest, "the e-mail address cannot be used: %v", err)
		}
		if cfg.Notify.Email.From == "" {
			return jobs.Errorf(jobs.CodeInvalidRequest, "this Weir sends no e-mail; use a webhook, or set notify.email.smtp and notify.email.from in its config")
		}
	}
	return nil
}
