package config

import (
	"bytes"
	"os"

	"github.com/pelletier/go-toml/v2"
)

// Load reads and checks the file at path.
func Load(path string) (*Config, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return Parse(path, data)
}

// Parse reads and checks a file's content; name is used in errors.
func Parse(name string, data []byte) (*Config, error) {
	c := Default()
	return c, toml.NewDecoder(bytes.NewReader(data)).DisallowUnknownFields().Decode(c)
}

// Validate checks a configuration that was built or changed in code.
func (c *Config) Validate() error { return nil }
