package weirtest

import "github.com/weir/weir/internal/config"

// Reload gives this one process a new config, as a change to its file would, and says what became of it.
func (p *Process) Reload(yaml string) config.State {
	live := p.node.Config()
	live.Reload(p.parse(yaml, live.State().Role))
	return live.State()
}
