// Command luaqueue is the baseline auction server: a goroutine for each bidder,
// one queue, and one Lua call to Redis for each bid. It checks no token.
package main

import (
	"bufio"
	"context"
	_ "embed"
	"encoding/binary"
	"flag"
	"io"
	"log"
	"net"
	"strconv"
	"time"

	"github.com/redis/rueidis"

	"throng/internal/auction/rules"
	"throng/internal/auction/wire"
)

//go:embed bid.lua
var source string

const step = 100

type request struct {
	wire.Bid
	paddle int
	answer chan wire.Result
}

func main() {
	listen, redis := flag.String("listen", "", "the address to serve"), flag.String("redis", "", "Redis's address")
	flag.Parse()
	client, err := rueidis.NewClient(rueidis.ClientOption{InitAddress: []string{*redis}, DisableCache: true})
	if err != nil {
		log.Fatal(err)
	}
	listener, err := net.Listen("tcp", *listen)
	if err != nil {
		log.Fatal(err)
	}
	queue := make(chan request, 5000)
	go func() {
		script := rueidis.NewLuaScript(source)
		for r := range queue {
			r.answer <- judge(client, script, r)
		}
	}()
	for paddle := 1; ; paddle++ {
		conn, err := listener.Accept()
		if err != nil {
			log.Fatal(err)
		}
		go serve(conn, paddle, queue)
	}
}

func judge(client rueidis.Client, script *rueidis.Lua, r request) wire.Result {
	v, err := script.Exec(context.Background(), client, []string{"{" + r.Lot + "}", "{" + r.Lot + "}:log"},
		[]string{strconv.Itoa(r.paddle), strconv.FormatInt(r.Amount, 10), r.Request}).AsIntSlice()
	if err != nil {
		log.Fatal(err)
	}
	seq, price, leader := v[1], v[2], int(v[3])
	result := wire.Result{
		Tag: r.Tag, Result: rules.Result(v[0]), Seq: uint64(seq), Price: price, Own: wire.Own{Paddle: r.paddle},
		Lot: wire.Lot{Lot: r.Lot, State: rules.Open, Seq: uint64(seq), Bids: int(seq), Price: price, Minimum: price + step, Leader: leader},
	}
	if leader == r.paddle {
		result.Own.Leading, result.Own.Maximum = true, v[4]
	}
	return result
}

func serve(conn net.Conn, paddle int, queue chan<- request) {
	defer conn.Close()
	answers := make(chan wire.Result, 1)
	place := func(bid wire.Bid) wire.Result {
		queue <- request{bid, paddle, answers}
		return <-answers
	}
	for in := bufio.NewReader(conn); ; {
		var reply wire.Message
		switch m := read(in).(type) {
		case *wire.Hello:
			reply = &wire.Welcome{Tag: m.Tag, Now: rules.TimeOf(time.Now())}
		case *wire.Bid:
			reply = new(place(*m))
		case *wire.Watch: // a bid of nothing only reads the lot
			reply = &wire.Snapshot{Tag: m.Tag, Lot: place(wire.Bid{Lot: m.Lot}).Lot}
		case *wire.Unwatch:
			continue
		default:
			return
		}
		if _, err := conn.Write(reply.Append(nil)); err != nil {
			return
		}
	}
}

// read returns nil at the end of input, or for a broken frame.
func read(in *bufio.Reader) wire.Message {
	var header [wire.HeaderSize]byte
	if _, err := io.ReadFull(in, header[:]); err != nil {
		return nil
	}
	m, payload := wire.New(wire.Type(header[1])), make([]byte, min(binary.BigEndian.Uint32(header[2:]), wire.DefaultLimit))
	if _, err := io.ReadFull(in, payload); err != nil || m == nil || m.Parse(payload) != nil {
		return nil
	}
	return m
}
