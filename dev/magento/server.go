// Package magento stands in for the product API of Magento 2: one save for both
// creating and updating, store-view overrides, unique URL keys, OAuth 1.0a, and
// bearer tokens where allowed.
package magento

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"sync/atomic"

	"github.com/millrace-etl/millrace/dev/standin"
)

// A product's fields hold its custom attributes and its stock too. An update in
// a store view's scope goes to overrides.
const schema = `
CREATE TABLE IF NOT EXISTS products (sku text NOT NULL, fields jsonb NOT NULL, overrides jsonb NOT NULL DEFAULT '{}');
CREATE UNIQUE INDEX IF NOT EXISTS sku ON products (lower(sku));
CREATE UNIQUE INDEX IF NOT EXISTS url_key ON products ((fields ->> 'url_key'))`

// Server is the stand-in.
type Server struct {
	standin.Stored
	// AllowBearer accepts the integration's token alone, which Magento does not by default.
	AllowBearer atomic.Bool
	// Deadlocks is the number of saves that will fail, with 400, on a deadlock.
	Deadlocks atomic.Int64
	// Writes counts the requests to save.
	Writes atomic.Int64

	oauth *standin.OAuth1
}

// Open keeps the products in the schema magento of a database.
func Open(ctx context.Context, databaseURL string) (*Server, error) {
	db, err := standin.OpenSchema(ctx, databaseURL, "magento", schema)
	return &Server{Stored: standin.Stored{DB: db}, oauth: standin.Credentials("")}, err
}

// Handler serves the API.
func (s *Server) Handler() http.Handler {
	mux := http.NewServeMux()
	for _, path := range []string{"/rest/V1/products", "/rest/{store}/V1/products"} {
		mux.Handle("GET "+path, s.serve(s.search))
		mux.Handle("POST "+path, s.serve(s.save))
	}
	return s.Wrap(mux)
}

// refusal has placeholders in its message, and their values as a list or by name.
type refusal struct {
	status     int
	Message    string `json:"message"`
	Parameters any    `json:"parameters,omitempty"`
}

func (r *refusal) Error() string { return r.Message }

func (s *Server) serve(endpoint func(*http.Request) (any, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var reply any
		var err error = &refusal{http.StatusUnauthorized, "The consumer isn't authorized to access %resources.", map[string]string{"resources": "Magento_Catalog::products"}}
		if s.AllowBearer.Load() && r.Header.Get("Authorization") == "Bearer "+s.oauth.Token || s.oauth.Signed(r) {
			// PHP finishes a request whether or not the caller waits.
			reply, err = endpoint(r.WithContext(context.WithoutCancel(r.Context())))
		}
		w.Header().Set("Content-Type", "application/json")
		if err != nil {
			cause, ok := errors.AsType[*refusal](err)
			if !ok {
				cause = &refusal{http.StatusInternalServerError, err.Error(), nil}
			}
			w.WriteHeader(cause.status)
			reply = cause
		}
		_ = json.NewEncoder(w).Encode(reply) // the client may have gone
	}
}
