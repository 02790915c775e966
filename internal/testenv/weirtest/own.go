package weirtest

import "testing"

// OwnServices starts no service: the config says where NATS and Redis are, or leaves NATS embedded.
func OwnServices(t testing.TB, yaml string) *Cluster { return &Cluster{t: t, YAML: yaml} }
