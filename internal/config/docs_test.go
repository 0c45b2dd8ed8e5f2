package config

import (
	"os"
	"reflect"
	"regexp"
	"strings"
	"testing"
)

func reference(t *testing.T) string {
	t.Helper()
	text, err := os.ReadFile("../../docs/configuration.md")
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// leaves visits every key below table that is not itself a table.
func leaves(table reflect.Value, prefix string, visit func(name string, value reflect.Value)) {
	for i, name := range keysOf(table.Type()) {
		switch field := table.Field(i); {
		case tableIn(field.Type()) == nil:
			visit(prefix+name, field)
		case field.Kind() == reflect.Slice:
			if field.Len() > 0 {
				leaves(field.Index(0), prefix+name+".", visit)
			}
		default:
			leaves(field, prefix+name+".", visit)
		}
	}
}

// skeleton has the defaults, and one element in each list.
func skeleton() *Config {
	c := Default()
	c.Listeners, c.Routes, c.Pools = make([]Listener, 1), make([]Route, 1), []Pool{DefaultPool("")}
	c.Pools[0].Backends, c.Listeners[0].TLS.More = make([]Backend, 1), make([]KeyPair, 1)
	c.Auction.Steps = make([]Step, 1)
	c.normalize()
	return c
}

func TestReferenceListsEveryKeyWithItsDefault(t *testing.T) {
	rows := map[string]string{}
	for _, row := range regexp.MustCompile("(?m)^\\| `([a-z_.]+)` \\| ([^|]+) \\|").FindAllStringSubmatch(reference(t), -1) {
		if _, twice := rows[row[1]]; twice {
			t.Errorf("%s has two rows", row[1])
		}
		rows[row[1]] = row[2]
	}
	leaves(reflect.ValueOf(skeleton()).Elem(), "", func(name string, value reflect.Value) {
		got, want := rows[name], "`"+show(value.Interface())+"`"
		if unset := got == "none" || got == "required"; got != want && (!unset || !value.IsZero()) {
			t.Errorf("%s: the reference gives the default as %q, the code as %s", name, got, want)
		}
		delete(rows, name)
	})
	for name := range rows {
		t.Errorf("the reference has a row for %s, which is not a key", name)
	}
}

func TestReferenceExamples(t *testing.T) {
	examples := regexp.MustCompile("(?s)```toml\n(.*?)```").FindAllStringSubmatch(reference(t), -1)
	for _, example := range examples {
		mustParse(t, example[1])
	}

	broken := strings.NewReplacer(`pool = "stt"`, `pool = "sst"`, "backends", "queue_timout = \"1s\"\nbackends").Replace(examples[0][1])
	_, err := Parse("throng.toml", []byte(broken))
	if err == nil || !strings.Contains(reference(t), "```text\n"+err.Error()+"\n```") {
		t.Errorf("the reference does not show these errors:\n%v", err)
	}
}
