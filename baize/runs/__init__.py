"""The loop, approvals, recovery, conversations and compaction."""
