package scenario

import (
	"strings"
	"testing"
)

func TestAReplayFindsEachKindOfDifference(t *testing.T) {
	const second = "bid,B,1,15.37,outbid,15.87,A\n"
	const log = "event,bidder,request,amount,result,price,leader\nlisted,,,,,10.00,\nbid,A,1,20.00,leading,10.00,A\n" + second
	for name, text := range map[string]string{
		"":         log,
		"lost":     strings.TrimSuffix(log, second),
		"repeated": log + second,
		"price":    strings.Replace(log, "15.87", "15.88", 1),
		"leader":   strings.Replace(log, "15.87,A", "15.87,B", 1),
	} {
		if n, err := replay([]byte(text), finalLot{money{1587}, 2}, 2); err != nil || (n == 0) != (name == "") {
			t.Errorf("%q: %d differences, %v", name, n, err)
		}
	}
}
