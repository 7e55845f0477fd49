"""The long-running service: its intake, schedule, HTTP API and notifications."""
