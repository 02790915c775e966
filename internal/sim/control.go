package sim

import (
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"net/http"

	"github.com/tidwall/gjson"
)

// control serves the simulator's own API.
func (s *Server) control(w http.ResponseWriter, r *http.Request) {
	switch r.Method + " " + r.URL.Path {
	case "GET /sim/stats":
		w.Header().Set("Content-Type", jsonType)
		_ = json.NewEncoder(w).Encode(s.Stats()) // fails only when the client has left
	case "GET /sim/requests":
		w.Header().Set("Content-Type", jsonType)
		_ = json.NewEncoder(w).Encode(s.Requests())
	case "POST /sim/faults":
		f, err := decodeFault(http.MaxBytesReader(w, r.Body, 1<<16))
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		s.Inject(f)
		w.WriteHeader(http.StatusNoContent)
	case "DELETE /sim/faults":
		s.ClearFaults()
		w.WriteHeader(http.StatusNoContent)
	default:
		http.Error(w, "use GET /sim/stats, GET /sim/requests, POST /sim/faults or DELETE /sim/faults", http.StatusNotFound)
	}
}

func decodeFault(r io.Reader) (Fault, error) {
	var f Fault
	body, err := io.ReadAll(r)
	if err != nil {
		return f, err
	}
	if !json.Valid(body) || !gjson.ParseBytes(body).IsObject() {
		return f, errors.New(`send one JSON object, such as {"kind":"overloaded","for":"30s"}`)
	}
	for name, value := range gjson.ParseBytes(body).ForEach {
		err = cmp.Or(err, f.set(name.Str, value.String()))
	}
	return f, cmp.Or(err, f.validate())
}
