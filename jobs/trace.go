package jobs

// Trace is where a job or a live call stands in a distributed trace. It is stored with the body, the
// result and each delivery. The numbers in its tags are part of the stored format.
type Trace struct {
	ID    [16]byte `cbor:"1,keyasint"`
	Span  [8]byte  `cbor:"2,keyasint"` // the parent of its wait, attempts and deliveries
	Flags byte     `cbor:"3,keyasint,omitempty"`
	State string   `cbor:"4,keyasint,omitempty"` // W3C tracestate
	// Accept is set when Span is the job's own, which is made only when the job ends, as a child of this one.
	// It equals Span when that is the root.
	Accept [8]byte `cbor:"5,keyasint,omitzero"`
}

// Sampled reports whether there is a trace, and its spans are wanted.
func (t *Trace) Sampled() bool { return t != nil && t.Flags&1 != 0 }
