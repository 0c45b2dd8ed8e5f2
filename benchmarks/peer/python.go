package peer

import (
	"net"
	"path/filepath"
	"time"
)

const pythonSources = "servers/python"

// python is an environment from conda-forge, which has both builds of one Python.
// Its home has env/bin/python, and the servers' sources in source/.
func python(name, build, requirements string) Package {
	return Package{name, func(j *Job) string {
		requirements := filepath.Join(pythonSources, requirements)
		j.Once([]string{requirements, filepath.Join(pythonSources, "requirements.txt")}, func() {
			j.Run("micromamba", "create", "-q", "-y", "-p", filepath.Join(j.Home, "env"), "-c", "conda-forge", "python=3.14", build, "pip")
			j.Run(interpreter(j.Home), "-m", "pip", "install", "-q", "-r", requirements)
		})
		j.Run("ln", "-sfn", filepath.Join(j.Source, pythonSources), filepath.Join(j.Home, "source"))
		return j.Run(interpreter(j.Home), "-c", `
import importlib.metadata as m, platform, sys
used = sorted(f"{d.name} {d.version}" for d in m.distributions() if d.name in ("fastapi", "uvicorn", "uvloop", "websockets"))
print(f"Python {platform.python_version()}{sys.abiflags}", *used, sep=", ")`)
	}}
}

func interpreter(home string) string { return filepath.Join(home, "env", "bin", "python") }

func pythonGIL() Package { return python("python", "python-gil", "requirements-fastapi.txt") }

// pythonLaunch runs the interpreter with args, and then the site's host and port.
func pythonLaunch(s Site, args ...string) Launch {
	host, port, _ := net.SplitHostPort(s.Address)
	return Launch{
		Args: append(append([]string{interpreter(s.Home)}, args...), "--host", host, "--port", port),
		Env:  []string{"PYTHONPATH=" + filepath.Join(s.Home, "source")},
	}
}

func websockets(name string, p Package) []Peer {
	plain := Peer{Name: name, Package: p, StartUp: 300 * time.Millisecond, Launch: func(s Site) Launch {
		return pythonLaunch(s, "-m", "websockets_echo")
	}}
	return []Peer{plain, plain.withArgs("tuned", "--tuned")}
}

// Websockets is Python's websockets on uvloop: with the GIL and free-threaded, each on its defaults and tuned.
func Websockets() []Peer {
	return append(websockets("Python", pythonGIL()),
		websockets("Python free-threaded", python("python-free-threaded", "python-freethreading", "requirements.txt"))...)
}

// FastAPI is a relay to the first backend, on uvicorn with uvloop.
func FastAPI() Peer {
	return Peer{Name: "FastAPI", Package: pythonGIL(), StartUp: 5 * time.Second, Launch: func(s Site) Launch {
		l := pythonLaunch(s, "-m", "uvicorn", "fastapi_relay:app")
		l.Env = append(l.Env, "BACKEND=ws://"+s.Backends[0]+"/")
		return l
	}}
}

// FastAPITuned has no compression or log lines, and collects garbage less often.
func FastAPITuned() Peer {
	return FastAPI().variant("tuned", func(l *Launch) {
		l.Args = append(l.Args, "--ws", "websockets-sansio", "--ws-per-message-deflate", "false", "--log-level", "warning")
		l.Env = append(l.Env, "TUNED=1")
	})
}
