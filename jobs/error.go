package jobs

import (
	"encoding/json"
	"fmt"
	"net/http"
)

// Code says in a word why work was refused or failed. A provider's own code passes through as it is.
type Code string

// Weir's own codes.
const (
	CodeInvalidRequest   Code = "invalid_request"
	CodeInvalidKey       Code = "invalid_api_key"
	CodeForbidden        Code = "forbidden"
	CodeSuspended        Code = "suspended"
	CodeTenantDeleted    Code = "tenant_deleted"
	CodeNotFound         Code = "not_found"
	CodeModelNotFound    Code = "model_not_found"
	CodeConflict         Code = "id_conflict"
	CodeNotEnded         Code = "job_not_ended"
	CodeNotRetryable     Code = "job_not_retryable"
	CodeTooLarge         Code = "request_too_large"
	CodeNeverFits        Code = "request_exceeds_limit"
	CodeContextLength    Code = "context_length_exceeded"
	CodeUnsupported      Code = "unsupported_request"
	CodeQuota            Code = "quota_exceeded"
	CodeQueueFull        Code = "queue_full"
	CodeShed             Code = "shed"
	CodeWaitTooLong      Code = "wait_too_long"
	CodeRouteUnavailable Code = "route_unavailable"
	CodeProvider         Code = "provider_error"
	CodeInterrupted      Code = "stream_interrupted"
	CodeWorkerLost       Code = "worker_lost"
	CodeExpired          Code = "expired"
	CodeUnavailable      Code = "unavailable"
)

// Error is a refusal, or the reason a job failed.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
	Status  int    `json:"status,omitempty"` // the HTTP status that stands for it
	// Upstream is the provider's own error body, when the error is the provider's.
	Upstream json.RawMessage `json:"upstream,omitempty"`
	Wait     *Wait           `json:"wait,omitempty"`
	*Overrun
}

// Overrun names the limit behind a refusal.
type Overrun struct {
	Scope        string  `json:"scope"` // global, model, tenant, user or session
	Meter        string  `json:"meter"` // the limit's config key
	Limit        float64 `json:"limit"`
	Remaining    float64 `json:"remaining"`
	ResetAfterMS int64   `json:"reset_after_ms"`
}

func (e *Error) Error() string { return e.Message }

// Errorf makes an Error with the status that belongs to code.
func Errorf(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...), Status: code.status()}
}

// WithStatus replaces the status.
func (e *Error) WithStatus(status int) *Error {
	e.Status = status
	return e
}

func (c Code) status() int {
	switch c {
	case CodeInvalidKey:
		return http.StatusUnauthorized
	case CodeForbidden, CodeSuspended, CodeTenantDeleted:
		return http.StatusForbidden
	case CodeNotFound, CodeModelNotFound:
		return http.StatusNotFound
	case CodeConflict, CodeNotEnded, CodeNotRetryable:
		return http.StatusConflict
	case CodeTooLarge:
		return http.StatusRequestEntityTooLarge
	case CodeQuota:
		return http.StatusTooManyRequests
	case CodeProvider, CodeInterrupted, CodeWorkerLost:
		return http.StatusBadGateway
	case CodeQueueFull, CodeShed, CodeWaitTooLong, CodeRouteUnavailable, CodeExpired, CodeUnavailable:
		return http.StatusServiceUnavailable
	default:
		return http.StatusBadRequest
	}
}
