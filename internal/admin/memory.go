package admin

import (
	"context"
	"log/slog"
	"math"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// FollowMemoryLimit keeps Go's memory limit at 90% of the cgroup's until ctx ends, so that the
// collector works harder before the kernel would end the process. GOMEMLIMIT overrides it.
func FollowMemoryLimit(ctx context.Context, log *slog.Logger) {
	// A container can be resized while it runs.
	limit, err := memlimit.Set(memlimit.WithRefreshInterval(ctx, time.Minute))
	if err != nil {
		log.Debug("the cgroup's memory limit is unknown", "cause", err)
	} else if limit != math.MaxInt64 {
		log.Info("Go's memory is limited", "bytes", limit)
	}
}
