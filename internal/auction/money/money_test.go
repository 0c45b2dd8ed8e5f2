package money_test

import (
	"errors"
	"fmt"
	"math/big"
	"regexp"
	"strings"
	"testing"

	"github.com/bojanz/currency"

	"throng/internal/auction/money"
)

func TestTypedAmountsAreExact(t *testing.T) {
	for _, c := range []struct {
		text, code string
		want       int64
	}{
		{"0.60", "USD", 60}, {"19.99", "USD", 1999}, {"1,250.00", "USD", 125000},
		{"0", "USD", 0}, {".5", "USD", 50}, {"$.50", "USD", 50}, {"+7", "USD", 700}, {"12.5000", "USD", 1250},
		{" $ 1,250.00 ", "USD", 125000}, {"$1,250", "USD", 125000}, {"US$5", "USD", 500}, {"5 usd", "USD", 500},
		{"1,250,000", "USD", 125000000}, {"1250.000", "USD", 125000}, {"0.500", "USD", 50},
		{"19,99", "EUR", 1999}, {"1.250,00\u00a0€", "EUR", 125000}, {"1.250 €", "EUR", 125000},
		{"1\u202f250,5", "EUR", 125050}, {"€ 40,-", "EUR", 4000}, {"CHF 1’250.50", "CHF", 125050},
		{"1 250 kr", "SEK", 125000}, {"kr.50", "DKK", 5000}, {"12,50 zł", "PLN", 1250}, {"$9", "CAD", 900},
		{"₹12,34,567.00", "INR", 123456700}, {"1,250", "JPY", 1250}, {"¥500.00", "JPY", 500}, {"1.25", "KWD", 1250},
		{"100000000000", "USD", money.Max},
	} {
		if got, err := money.Parse(c.text, c.code, money.Unknown); got != c.want || err != nil {
			t.Errorf("%q in %s: %d, %v; want %d", c.text, c.code, got, err, c.want)
		}
	}
}

func TestWrongAmountsAreNamed(t *testing.T) {
	for want, texts := range map[string][]string{
		"not an amount":  {"", "free", "1e3", "1.2E+11", "10-20", "1,2,3", "12,34.00", "1.250.00", "1 2", "$5 €", "0,250.00", "NaN", strings.Repeat("1", 99)},
		"negative":       {"-5", "($5.00)", "−5", "$-5"},
		"more decimals":  {"0.001", "19.9999", "1,250.005"},
		"over the limit": {"100000000000.01", "92233720368547758.08", strings.Repeat("9", 60)},
		"not a sign":     {"€5", "5k", "5%", "CA$5", "5-"},
		"ambiguous":      {"1,250", "1.250", "$1.250"},
	} {
		for _, text := range texts {
			if got, err := money.Parse(text, "USD", money.Unknown); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%q: %d, %v; want %q", text, got, err, want)
			}
		}
	}
}

func TestMarkSettlesOnlyWhatIsOpen(t *testing.T) {
	for text, want := range map[string]int64{"1.250": 125000, "1,250": 125, "19.99": 1999} {
		if got, err := money.Parse(text, "EUR", money.Comma); got != want || err != nil {
			t.Errorf("%q: %d, %v; want %d", text, got, err, want)
		}
	}
	if _, err := money.Parse("KWD 1,250", "KWD", money.Unknown); !errors.Is(err, money.ErrAmbiguous) {
		t.Errorf("three digits in a currency with three decimals: %v", err)
	}
}

func TestCurrencyOfASign(t *testing.T) {
	for sign, want := range map[string]string{"€": "EUR", "£": "GBP", "$": "USD", "CA$": "CAD", "chf": "CHF", "kr": "", "¥": "", "": ""} {
		if got := money.Currency(sign); got != want {
			t.Errorf("%q: %q, want %q", sign, got, want)
		}
	}
}

func TestEveryCurrencyReadsItsOwnSpellings(t *testing.T) {
	for _, code := range currency.GetCurrencyCodes() {
		for _, minor := range []int64{0, 1, 60, 1999, 125000, money.Max} {
			for _, text := range []string{money.Decimal(minor, code), money.Display(minor, code)} {
				if got, err := money.Parse(text, code, money.Point); got != minor || err != nil {
					t.Errorf("%q in %s: %d, %v; want %d", text, code, got, err, minor)
				}
			}
		}
	}
}

var (
	notDigit = regexp.MustCompile(`\D`)
	// lastMark finds the last point or comma before a digit, and all that follows it.
	lastMark = regexp.MustCompile(`(?s)^(.*)([.,])\p{Cf}*(\d.*)$`)
)

// readings returns what text is worth in minor units if its last mark comes before the
// decimals, and if there are none. A reading that the text or the file's mark rules out is nil.
func readings(text string, digits int, mark money.Mark) (decimal, whole *big.Rat) {
	worth := func(decimals int) *big.Rat {
		r, _ := new(big.Rat).SetString(fmt.Sprintf("%s.0e%d", notDigit.ReplaceAllString(text, ""), digits-decimals))
		return r
	}
	parts := lastMark.FindStringSubmatch(text)
	if parts == nil {
		return nil, worth(0)
	}
	before, found, after := notDigit.ReplaceAllString(parts[1], ""), money.Mark(parts[2][0]), notDigit.ReplaceAllString(parts[3], "")
	switch {
	case before == "": // .50, or kr.50
	case strings.Contains(strings.TrimLeftFunc(parts[1], func(r rune) bool { return r < '0' || r > '9' }), parts[2]):
		return nil, worth(0)
	case len(after) != 3, before[0] == '0', len(before) <= 3 && found == mark:
		return worth(len(after)), nil
	case len(before) <= 3 && mark != money.Unknown:
		return nil, worth(0)
	}
	return worth(len(after)), worth(0)
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"0.60", "1,250.00", "1.250,00 €", "$1,250", ",5", "40,-", "1’250", "1,00,000"} {
		f.Add(seed, uint8(0))
		f.Add(seed, uint8(5))
	}
	f.Fuzz(func(t *testing.T, text string, choice uint8) {
		code, mark := []string{"USD", "EUR", "JPY", "KWD"}[choice%4], []money.Mark{money.Unknown, money.Point, money.Comma}[choice/4%3]
		minor, err := money.Parse(text, code, mark)
		if err != nil {
			return
		}
		digits, _ := money.Digits(code)
		is := func(r *big.Rat) bool { return r != nil && r.Cmp(big.NewRat(minor, 1)) == 0 }
		if decimal, whole := readings(text, digits, mark); minor > money.Max || !is(decimal) && !is(whole) {
			t.Fatalf("%q became %d in %s, and is %v or %v", text, minor, code, decimal, whole)
		}
		for _, spelt := range []string{money.Decimal(minor, code), money.Display(minor, code)} {
			swapped := strings.NewReplacer(".", ",", ",", ".").Replace(spelt)
			for mark, text := range map[money.Mark]string{money.Point: spelt, money.Comma: swapped} {
				if again, err := money.Parse(text, code, mark); again != minor || err != nil {
					t.Fatalf("%d came back from %q as %d, %v", minor, text, again, err)
				}
			}
		}
	})
}
