package node

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"

	"github.com/weir/weir/internal/config"
)

// loadTLS gives nil for what files leaves out.
func loadTLS(files config.TLS) (own []tls.Certificate, authorities *x509.CertPool, err error) {
	if files.Cert != "" {
		pair, err := tls.LoadX509KeyPair(files.Cert, files.Key)
		if err != nil {
			return nil, nil, fmt.Errorf("read cert and key: %w", err)
		}
		own = append(own, pair)
	}
	if files.CA != "" {
		pem, err := os.ReadFile(files.CA)
		if err != nil {
			return nil, nil, fmt.Errorf("read ca: %w", err)
		}
		if authorities = x509.NewCertPool(); !authorities.AppendCertsFromPEM(pem) {
			return nil, nil, fmt.Errorf("%s holds no certificate; give ca a PEM file", files.CA)
		}
	}
	return own, authorities, nil
}
