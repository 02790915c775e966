package config

import "testing"

func TestRedisAndTLSSettingsThatDoNotGoTogether(t *testing.T) {
	for text, want := range map[string]string{
		"redis: {url: 'redis://r', tls: {ca: c}}":                         "starts with rediss://",
		"redis: {url: 'rediss://r', tls: {key: k}}":                       "cert and key go together",
		"redis: {url: 'redis://r', cluster: true, sentinel: {master: m}}": "keep one of the two",
		"redis: {url: 'redis://r', sentinel: {password: hush}}":           "needs master",
		"redis: {url: 'redis://r', peers: ['a:1']}":                       "set redis.sentinel.master or redis.cluster",
		"redis: {url: 'redis://r', cluster: true, peers: [a]}":            "not a host and port",
		"redis: {cluster: true}":                                          "must name a sentinel or a node",
		"nats: {listen: '127.0.0.1:1', tls: {ca: c}}":                     "needs a cert and key of its own",
		"nats: {tls: {cert: c, key: k}}":                                  "tls for that or nats.listen",
	} {
		_, err := Parse("f", []byte(minimal+text), RoleServer, func(string) (string, bool) { return "", false })
		refused(t, err, want)
	}
}
