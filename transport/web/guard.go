package web

import (
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// requirePassword takes the password by basic authentication, under any user name.
func requirePassword(password string, next http.Handler) http.Handler {
	if password == "" {
		return next
	}
	// Hashes have one length, so the comparison reveals nothing of the password's.
	wanted := sha256.Sum256([]byte(password))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, offered, _ := r.BasicAuth()
		if given := sha256.Sum256([]byte(offered)); subtle.ConstantTimeCompare(given[:], wanted[:]) != 1 {
			w.Header().Set("WWW-Authenticate", `Basic realm="Braid", charset="UTF-8"`)
			http.Error(w, "this path needs the node's password, under any user name", http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// refuseOtherSites closes a web page's two ways in. It can name the node's address,
// and then the browser says that the request crosses sites. Or it can point its
// own name at that address (DNS rebinding), and then Host has that name.
func refuseOtherSites(hosts []string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case hosts != nil && !isOwnHost(r.Host, hosts):
			http.Error(w, "a node on loopback answers only to localhost, an IP address or its --advertise name", http.StatusForbidden)
		case isFromOtherSite(r):
			http.Error(w, "requests from other sites' pages are refused", http.StatusForbidden)
		default:
			next.ServeHTTP(w, r)
		}
	})
}

func isOwnHost(hostPort string, hosts []string) bool {
	host := strings.ToLower((&url.URL{Host: hostPort}).Hostname())
	_, err := netip.ParseAddr(host)
	// Browsers always send a Host; some health checkers do not.
	return err == nil || host == "" || host == "localhost" || slices.Contains(hosts, host)
}

func isFromOtherSite(r *http.Request) bool {
	switch r.Header.Get("Sec-Fetch-Site") {
	case "same-origin", "none":
		return false
	case "":
		origin, err := url.Parse(r.Header.Get("Origin"))
		return err != nil || origin.String() != "" && origin.Host != r.Host
	}
	// A link that is followed shows its page to the visitor alone.
	return r.Method != http.MethodGet || r.Header.Get("Sec-Fetch-Dest") != "document"
}
