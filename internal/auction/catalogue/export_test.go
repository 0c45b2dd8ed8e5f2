package catalogue_test

import (
	"encoding/csv"
	"errors"
	"slices"
	"strings"
	"testing"

	"throng/internal/auction/catalogue"
	"throng/internal/auction/rules"
)

func TestExportedTextStaysText(t *testing.T) {
	for text, want := range map[string]string{
		"Ann \"Nan\" O'Neil, Jr.\nLine 2": "Ann \"Nan\" O'Neil, Jr.\nLine 2",
		"ann-b@example.com":               "ann-b@example.com",
		"=1+1":                            "'=1+1",
		"+1":                              "'+1",
		"-1":                              "'-1",
		"@SUM(A1)":                        "'@SUM(A1)",
		"  =1":                            "'  =1",
		"\t=1":                            "'\t'=1",
		"＝1":                              "'＝1",
		"a;=1;\"=2":                       "a;'=1;'\"=2",
		"\x1b[2J":                         "\ufffd[2J",
	} {
		var out strings.Builder
		progress := rules.Progress{Version: rules.Version{Seq: 3}, At: 1500, End: 2000, State: rules.Sold, Price: 125000, Leader: text, LeaderPaddle: 2, Bids: 1}
		winners := catalogue.NewWinners(&out)
		listing := &rules.Listing{Lot: text, Title: text, Currency: "USD"}
		err := errors.Join(winners.Add(rules.Lot{Listing: listing}), winners.Add(rules.Lot{Listing: listing, Progress: progress}), winners.Flush())
		log := catalogue.NewLog(&out)
		bid := rules.Event{Lot: text, Type: rules.BidPlaced, Bidder: text, Paddle: 2, Request: text, Amount: 60, Result: rules.Leading, Reason: text, Progress: progress}
		if err := errors.Join(err, log.Add(&bid, "USD", true), log.Flush()); err != nil {
			t.Fatal(err)
		}
		reader := csv.NewReader(strings.NewReader(out.String()))
		reader.FieldsPerRecord = -1
		rows, err := reader.ReadAll()
		const then = "1970-01-01T00:00:01.500Z"
		if err != nil || len(rows) != 4 || len(rows[0]) != len(rows[1]) || len(rows[2]) != len(rows[3]) ||
			!slices.Equal(rows[1], []string{want, want, want, "2", "1250.00", "USD", "1", then}) ||
			!slices.Equal(rows[3], []string{want, "3", then, "bid", want, "2", want, "max", "0.60", "leading", "true",
				"sold", "1250.00", "USD", want, "1970-01-01T00:00:02.000Z", "", want}) {
			t.Errorf("%q: %q, %v", text, rows, err)
		}
	}
}
