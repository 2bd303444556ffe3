package chaos

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/Shopify/toxiproxy/v2"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"

	"github.com/millrace-etl/millrace/dev/rig"
)

// Proxy is toxiproxy between a project's commands and one local server.
type Proxy struct {
	project *rig.Project
	proxy   *toxiproxy.Proxy
}

var loopback = regexp.MustCompile(`127\.0\.0\.1:\d+`)

// Interpose points a variable, the project's or the stack's, at a proxy for the
// loopback address in it. Commands that start later go through the proxy.
func Interpose(p *rig.Project, variable string) *Proxy {
	p.T.Helper()
	value := cmp.Or(p.Env[variable], os.Getenv(variable))
	upstream := loopback.FindString(value)
	require.NotEmpty(p.T, upstream, "%s has no loopback address", variable)
	proxy := toxiproxy.NewProxy(toxiproxy.NewServer(toxiproxy.NewMetricsContainer(nil), zerolog.Nop()), variable, "127.0.0.1:0", upstream)
	require.NoError(p.T, proxy.Start())
	p.T.Cleanup(proxy.Stop)
	p.Env[variable] = strings.Replace(value, upstream, proxy.Listen, 1)
	return &Proxy{p, proxy}
}

func (p *Proxy) add(toxic, stream, attribute string, d time.Duration) (remove func()) {
	_, err := p.proxy.Toxics.AddToxicJson(strings.NewReader(
		fmt.Sprintf(`{"name": %q, "type": %[1]q, "stream": %q, "attributes": {%q: %d}}`, toxic, stream, attribute, d.Milliseconds())))
	require.NoError(p.project.T, err)
	return func() { require.NoError(p.project.T, p.proxy.Toxics.RemoveToxic(context.Background(), toxic)) }
}

// Delay holds each reply back.
func (p *Proxy) Delay(d time.Duration) { p.delay("downstream", d) }

func (p *Proxy) delay(stream string, d time.Duration) (end func()) {
	return p.add("latency", stream, "latency", d)
}

// swallow drops what goes one way for a while, then cuts every connection.
func (p *Proxy) swallow(stream string, d time.Duration) {
	defer p.add("timeout", stream, "timeout", 0)()
	time.Sleep(d)
}
