package peer

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

const installTimeout = 10 * time.Minute

// A Package is software that one or more peers need.
type Package struct {
	Name    string
	Install func(*Job) (version string)
}

// A Job is one installation. Once a step has failed, the rest do nothing.
type Job struct {
	Source string // the benchmarks folder
	Home   string // the package's own folder, kept between runs

	ctx context.Context
	err error
}

// Run runs a program in the benchmarks folder, and returns what it printed.
func (j *Job) Run(args ...string) string {
	if j.err != nil {
		return ""
	}
	cmd := exec.CommandContext(j.ctx, args[0], args[1:]...)
	cmd.Dir, cmd.WaitDelay = j.Source, 10*time.Second // an installer's child may keep its output open
	output, err := cmd.CombinedOutput()
	text := strings.TrimSpace(string(output))
	if err != nil {
		j.err = fmt.Errorf("%s: %w\n%s", filepath.Base(args[0]), err, text)
	}
	return text
}

// Once runs slow steps, unless they have already succeeded with these source files as they now are.
func (j *Job) Once(sources []string, steps func()) {
	sum := sha256.New()
	for _, name := range sources {
		content, err := os.ReadFile(filepath.Join(j.Source, name))
		if err != nil {
			j.err = err
			return
		}
		sum.Write(content)
	}
	stamp := filepath.Join(j.Home, fmt.Sprintf("installed-%.8x", sum.Sum(nil)))
	if _, err := os.Stat(stamp); err == nil {
		return
	}
	j.Run("find", j.Home, "-mindepth", "1", "-delete")
	steps()
	j.Run("touch", stamp)
}

// An Installation is the outcome of a Job.
type Installation struct {
	Home, Version string
	Err           error
}

// Install installs p in a folder under cache.
func Install(ctx context.Context, p Package, source, cache string) Installation {
	ctx, cancel := context.WithTimeout(ctx, installTimeout)
	defer cancel()
	j := Job{Source: source, Home: filepath.Join(cache, p.Name), ctx: ctx}
	j.err = os.MkdirAll(j.Home, 0o755)
	version := p.Install(&j)
	return Installation{j.Home, version, j.err}
}

// debian is a program from the system's packages, installed if it is not on the path.
func debian(name, program, versionFlag string) Package {
	return Package{program, func(j *Job) string {
		if _, err := exec.LookPath(program); err != nil {
			j.Run("apt-get", "-qq", "update")
			j.Run("env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq", "install", "--no-install-recommends", name)
		}
		version, _, _ := strings.Cut(j.Run(program, versionFlag), "\n")
		version, _, _ = strings.Cut(version, " - ")
		return strings.NewReplacer(" version:", "", " version", "", "nginx/", "").Replace(version)
	}}
}

// H2Load is the load generator for HTTP/2.
func H2Load() Package { return debian("nghttp2-client", "h2load", "--version") }
