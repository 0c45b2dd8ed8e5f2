package engine

// descriptorLimit is the number of handles that Windows allows a process.
func descriptorLimit() int64 { return 1 << 24 }
