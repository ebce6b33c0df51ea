package localstack

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"strconv"
	"sync"
	"syscall"
)

// Ports come from below the kernel's ephemeral range, so that no outgoing
// connection takes a server's port while the server is down.
const (
	firstPort    = 20000
	portCount    = 12000
	portAttempts = 200
)

// handedOut keeps FreeAddr's claims from being collected, which would end them.
var handedOut struct {
	sync.Mutex
	claims []io.Closer
}

// FreeAddr returns a loopback host:port that nothing listens on. While this
// program runs, this package gives it to nobody else, in any process.
func FreeAddr() (string, error) {
	port, claim, err := claimPort(0)
	if err != nil {
		return "", err
	}
	handedOut.Lock()
	defer handedOut.Unlock()
	handedOut.claims = append(handedOut.claims, claim)
	return loopback(port), nil
}

// claimPort claims the preferred port if that is set and free, or else another.
func claimPort(preferred int) (int, io.Closer, error) {
	var err error
	for port, n := preferred, 0; n < portAttempts; port, n = 0, n+1 {
		if port == 0 {
			port = firstPort + rand.IntN(portCount)
		}
		var claim io.Closer
		claim, err = tryClaim(port)
		if err == nil {
			return port, claim, nil
		}
	}
	return 0, nil, fmt.Errorf("find a free loopback port: %w", err)
}

// tryClaim holds the UDP port of the same number as a mark that other
// processes can see, and leaves the TCP port free for the server.
func tryClaim(port int) (io.Closer, error) {
	mark, err := net.ListenPacket("udp", loopback(port))
	if err != nil {
		return nil, err
	}
	if err := tryBind(port); err != nil {
		return nil, errors.Join(err, mark.Close())
	}
	return mark, nil
}

// tryBind does not listen: a child that is being started shares the socket for a moment, and would keep a listener's
// port from the server.
func tryBind(port int) error {
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	if err != nil {
		return err
	}
	syscall.CloseOnExec(socket)
	return errors.Join(
		syscall.SetsockoptInt(socket, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1),
		syscall.Bind(socket, &syscall.SockaddrInet4{Port: port, Addr: [4]byte{127, 0, 0, 1}}),
		syscall.Close(socket))
}

func loopback(port int) string {
	return net.JoinHostPort("127.0.0.1", strconv.Itoa(port))
}
