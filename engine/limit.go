package engine

import "throng/internal/descriptors"

func descriptorLimit() int64 { return int64(descriptors.Limit()) }
