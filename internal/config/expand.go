package config

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

var (
	reference    = regexp.MustCompile(`\$\$\{|\$\{[^}]*\}?`)
	variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

	errNoReference = errors.New("${ starts no reference here; write ${NAME} or ${file:PATH}, or $${ for a literal ${")
)

// expander fills in ${NAME} and ${file:PATH}.
type expander struct {
	dir       string // of the config file
	lookupEnv func(string) (string, bool)
	files     *sources
	added     int // bytes brought in so far
}

// expand makes one pass, so what a variable or file holds is never read as a reference.
func (e *expander) expand(text string) (string, error) {
	var causes []string
	expanded := reference.ReplaceAllStringFunc(text, func(ref string) string {
		value, err := e.resolve(ref)
		if err != nil && len(causes) < 5 {
			causes = append(causes, err.Error())
		}
		e.added += len(value)
		return value
	})
	if causes != nil {
		return "", errors.New(strings.Join(causes, "; "))
	}
	return expanded, nil
}

func (e *expander) resolve(ref string) (string, error) {
	if ref == "$${" {
		return "${", nil
	}
	if e.added > maxWeight {
		return "", errors.New("variables and files add over 16 MiB to the config; use smaller ones")
	}
	name, closed := strings.CutSuffix(ref[len("${"):], "}")
	if file, ok := strings.CutPrefix(name, "file:"); ok && closed && file != "" {
		return e.readValue(file)
	}
	if !closed || !variableName.MatchString(name) {
		return "", errNoReference
	}
	value, ok := e.lookupEnv(name)
	if !ok {
		return "", fmt.Errorf("the environment variable %s is not set; export it, or write the value here", name)
	}
	return value, nil
}

func (e *expander) readValue(file string) (string, error) {
	data, err := e.files.read(beside(e.dir, file))
	if err != nil {
		return "", fmt.Errorf("%w; a relative path starts from the config file's folder", err)
	}
	if len(data) > maxFileBytes {
		return "", fmt.Errorf("%q is over 1 MiB; name a file that holds only this value", file)
	}
	if data, err = toUTF8(data); err != nil {
		return "", fmt.Errorf("%q: %w; save it as UTF-8", file, err)
	}
	return strings.TrimRight(string(data), "\r\n"), nil
}

// beside resolves a path that the config file in dir names.
func beside(dir, file string) string {
	if file == "" || filepath.IsAbs(file) {
		return file
	}
	return filepath.Join(dir, file)
}

// readBounded reads at most one byte more than maxFileBytes.
func readBounded(file string) ([]byte, error) {
	f, err := os.Open(file)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(io.LimitReader(f, maxFileBytes+1))
}

func toUTF8(data []byte) ([]byte, error) {
	data, _, err := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), data)
	return data, err
}
