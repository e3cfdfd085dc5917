"""Times Baize beside other agent frameworks. docs/performance.md has the method."""
