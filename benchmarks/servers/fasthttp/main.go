// Command fasthttp answers each request with its body, on valyala/fasthttp.
package main

import (
	"flag"
	"log"

	"github.com/valyala/fasthttp"
)

func main() {
	address := flag.String("listen", "", "the address to listen on")
	tuned := flag.Bool("tuned", false, "give buffers back between requests")
	flag.Parse()

	server := fasthttp.Server{
		Handler:           func(c *fasthttp.RequestCtx) { c.SetBody(c.PostBody()) },
		ReduceMemoryUsage: *tuned,
	}
	log.Fatal(server.ListenAndServe(*address))
}
