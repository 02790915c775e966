package config

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"
)

// folder is a config's directory, with ways to change it that fail the test if they fail.
type folder struct {
	t   *testing.T
	dir string
}

func (f folder) at(name string) string { return filepath.Join(f.dir, name) }

func (f folder) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f folder) write(name, text string) {
	f.must(os.MkdirAll(filepath.Dir(f.at(name)), 0o700))
	f.must(os.WriteFile(f.at(name), []byte(text), 0o600))
}

func (f folder) load() *Config {
	c, err := Load(f.at("weir.yaml"), true, RoleServer, env())
	f.must(err)
	return c
}

func TestWatchSeesEachWayOfSaving(t *testing.T) {
	keyed := func(key string) string { return minimal + "admin_key: " + key + "\n" }
	for name, save := range map[string]func(f folder, key string){
		"in place": func(f folder, key string) { f.write("weir.yaml", keyed(key)) },
		"renamed over": func(f folder, key string) {
			f.write("new", keyed(key))
			f.must(os.Rename(f.at("new"), f.at("weir.yaml")))
		},
		"a named file": func(f folder, key string) {
			f.write("secrets/key", key+"\n")
			f.write("weir.yaml", keyed("${file:secrets/key}"))
		},
		"a swapped link": func(f folder, key string) {
			f.write(".."+key+"/weir.yaml", keyed(key))
			f.must(os.Symlink(".."+key, f.at("..data_tmp")))
			f.must(os.Rename(f.at("..data_tmp"), f.at("..data")))
			_ = os.Symlink("..data/weir.yaml", f.at("weir.yaml")) // it is made once
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f, keys := folder{t, t.TempDir()}, make(chan string, 10)
			save(f, "one")
			first := f.load()
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			var watching sync.WaitGroup
			defer watching.Wait()
			defer cancel()
			watching.Go(func() {
				defer close(keys)
				Watch(ctx, first, nil, slog.New(slog.DiscardHandler), func(c *Config, err error) {
					if err == nil {
						keys <- c.AdminKey.Reveal()
					}
				})
			})
			for _, key := range []string{"two", "three"} {
				save(f, key)
				same(t, <-keys, key)
			}
		})
	}
}

func TestAHalfWrittenFileIsNotBelieved(t *testing.T) {
	f, now := folder{t, t.TempDir()}, time.Now()
	const half, rest = minimal + "tenants:\n  a: {key: a}\n", "  b: {key: b}\n"
	f.write("weir.yaml", half+rest)
	var heard []string
	origin := f.load().Origin
	w := watcher{origin: origin, known: origin.sources, reload: func(c *Config, err error) {
		if err != nil {
			heard = append(heard, "refused")
		} else {
			heard = append(heard, strings.Join(names(c.Tenants), ""))
		}
	}}
	leave := func(text string, d time.Duration) {
		f.write("weir.yaml", text)
		w.look(now)
		now = now.Add(d)
		w.look(now)
	}
	leave("", settle/2)
	leave(half, settleShorter-time.Millisecond)
	leave(half+rest+"  c: {key: c}\n", settle)
	leave(half+"  b: {ke", time.Hour)
	leave(half+"  b: {ke", time.Hour)
	leave(half, settleShorter)
	same(t, heard, []string{"abc", "refused", "a"})
}

func TestOtherWaysToNameAVariableAreNoSecret(t *testing.T) {
	for _, written := range []string{"$hush", `"$hush"`, "$(hush)", "$env:hush", `"%hush%"`, `"{{ .hush }}"`, "os.environ/hush"} {
		_, err := Parse("weir.yaml", []byte(minimal+"admin_key: "+written), RoleServer, env())
		refused(t, err, `admin_key: looks like the name of a variable`)
	}
	same(t, mustParse(t, minimal+"admin_key: ${K}", RoleServer, "K", "$hush").AdminKey.Reveal(), "$hush")
}
