package batch

// fileRoom is queue.max_file_bytes, lowered to a quarter of what NATS can store.
func (o Options) fileRoom() int64 {
	return o.Store.Storage().Fit(int64(o.Config.Get().Queue.MaxFileBytes), 4)
}
