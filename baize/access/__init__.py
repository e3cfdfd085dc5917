"""Users, tokens, roles, stored secrets and the audit trail."""
