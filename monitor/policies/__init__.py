"""What the operator decides: policies, acceptances and silences."""
