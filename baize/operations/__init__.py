"""What a long-lived service needs: copies, retention, figures, readiness and logs."""
