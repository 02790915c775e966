package weirtest

import "net/http"

// Handler is what serves the process's HTTP.
func (p *Process) Handler() http.Handler { return p.node.Handler() }
