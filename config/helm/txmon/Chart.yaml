apiVersion: v2
name: txmon
description: Learns what is normal in a database's log and explains what is not.
type: application
version: 0.3.0
appVersion: 0.3.0
kubeVersion: ">=1.25.0-0"
