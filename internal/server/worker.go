package server

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strings"

	"throng/internal/config"
)

// ErrSharedCapacity is why workers without Redis refuse a capacity: each would fill it alone.
var ErrSharedCapacity = errors.New("with --processes, a backend's capacity must be counted in Redis, where all workers see it; set redis, or remove the capacity")

// A Worker is what a server gets from the parent of its process, in place of ports of its own.
type Worker struct {
	// Socket returns the socket of a listener, by its place in the configuration being applied.
	Socket func(listener int) (*net.TCPListener, error)
	// Admin brings the admin port's connections, and Token unlocks it.
	Admin net.Listener
	Token string
}

// StartWorker is Start for one of several processes that share their listeners.
func StartWorker(c *config.Config, log *slog.Logger, w Worker) (*Server, error) {
	return launch(c, log, &w, nil)
}

// Misconfigured returns err as a ConfigError.
func Misconfigured(err error) error { return ConfigError{err} }

// Change is Reload for a worker, whose parent logs and counts the outcome.
func (s *Server) Change(c *config.Config) error {
	return s.reload(func() (*config.Config, error) { return c, nil })
}

func (s *Server) share(listener int, p *port) error {
	socket, err := s.worker.Socket(listener)
	if err == nil {
		p.listener, err = s.engine.Serve(socket, p)
	}
	return err
}

// noCapacity returns why this server can keep no capacity, or nil.
func (s *Server) noCapacity() error {
	if s.worker != nil && s.redis == nil {
		return ErrSharedCapacity
	}
	return nil
}

// CheckLists returns a ConfigError if a stored list has a capacity that this server cannot keep.
func (s *Server) CheckLists() error {
	for _, list := range s.lists.Status() {
		for _, problem := range list.Problems {
			if strings.HasSuffix(problem.Message, ErrSharedCapacity.Error()) {
				return ConfigError{fmt.Errorf("pool %s: %s", list.Pool, problem.Message)}
			}
		}
	}
	return nil
}
