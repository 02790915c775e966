package breaker

// State is open, half-open or closed, as last told to OnChange.
func (b *Breaker) State() string { return b.state.String() }
