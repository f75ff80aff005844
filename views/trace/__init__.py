"""A family as an OpenTelemetry trace. docs/traces.md describes the spans."""
