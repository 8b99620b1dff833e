// Package measure times failover, and runs the trials that are about availability rather than safety.
package measure
