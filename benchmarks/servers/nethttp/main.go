// Command nethttp answers each request with its body, on net/http.
package main

import (
	"flag"
	"io"
	"log"
	"net/http"
)

func main() {
	address := flag.String("listen", "", "the address to listen on")
	cert := flag.String("cert", "", "a certificate's file, to serve TLS")
	key := flag.String("key", "", "the file of its key")
	flag.Parse()

	server := http.Server{Addr: *address, Handler: http.HandlerFunc(echo), Protocols: new(http.Protocols)}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetHTTP2(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	if *cert != "" {
		log.Fatal(server.ListenAndServeTLS(*cert, *key))
	}
	log.Fatal(server.ListenAndServe())
}

func echo(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	w.Header().Set("Content-Type", "application/octet-stream") // or it would be sniffed
	_, _ = w.Write(body)
}
