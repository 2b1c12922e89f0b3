"""Amazon CloudWatch Logs, where RDS and Aurora publish their logs."""
