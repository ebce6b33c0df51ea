// Package deploy tests what operators are given: the image, the Helm chart, the alert rules, and the steps of a restore.
package deploy
