// Package notify makes one try at a webhook or an e-mail, and says when the next is due. It stores nothing.
//
// Webhooks follow Standard Webhooks and go only to addresses that a Guard permits. Mail goes over SMTP.
package notify
