// Package check tests the Compose file and the Kubernetes manifests. It is a module of its own, to keep
// their schemas' libraries out of Weir's.
package check
