package peer

import (
	"net"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// java is a Maven project under servers/, built outside the work tree.
func java(name, folder, library string, startUp time.Duration) Peer {
	source := filepath.Join("servers", folder)
	install := func(j *Job) string {
		j.Once([]string{source + "/pom.xml", source + "/src/main/java/peer/Echo.java"}, func() {
			j.Run("cp", "-r", source+"/.", j.Home)
			j.Run("mvn", "-B", "-q", "-f", j.Home, "compile", "dependency:copy-dependencies")
		})
		runtime, _, _ := strings.Cut(j.Run("java", "--version"), "\n")
		jar := j.Run("find", filepath.Join(j.Home, "target", "dependency"), "-name", library+"-[0-9]*.jar", "-printf", "%f")
		return strings.TrimSuffix(jar, ".jar") + ", " + runtime
	}
	return Peer{Name: name, Package: Package{folder, install}, StartUp: startUp, WarmUp: 14 * time.Second, Launch: func(s Site) Launch {
		host, port, _ := net.SplitHostPort(s.Address)
		classes := filepath.Join(s.Home, "target", "classes") + ":" + filepath.Join(s.Home, "target", "dependency", "*")
		return Launch{Args: []string{"java", "-Dserver.address=" + host, "-Dserver.port=" + port, "-cp", classes, "peer.Echo"}}
	}}
}

// tunedJava starts from a small heap, where the default is 1/64 of the machine's memory.
func tunedJava(p Peer, properties ...string) Peer {
	return p.variant("tuned", func(l *Launch) {
		l.Args = slices.Insert(l.Args, 1, append(properties, "-XX:+UseSerialGC", "-Xms32m")...)
	})
}

// Netty serves WebSocket echo on the NIO transport.
func Netty() Peer { return java("Netty", "netty", "netty-codec-http", time.Second) }

// NettyTuned uses the native epoll transport, and does not look for leaks.
func NettyTuned() Peer {
	return tunedJava(Netty(), "-Depoll=true", "-Dio.netty.leakDetection.level=disabled")
}

// Spring serves WebSocket echo with Spring Boot on Tomcat. Only its connection
// limit is raised, since the default of 8,192 is below the loads.
func Spring() Peer {
	return java("Spring Boot", "spring", "spring-boot", 5*time.Second)
}

// SpringTuned has few threads, and buffers that just fit a message.
func SpringTuned() Peer {
	return tunedJava(Spring(), "-Dserver.tomcat.threads.max=2", "-Dserver.tomcat.threads.min-spare=2",
		"-Dserver.tomcat.accept-count=4096", "-Dorg.apache.tomcat.websocket.DEFAULT_BUFFER_SIZE=2048")
}
